package main

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"supervisor/internal/egress"
	"supervisor/internal/hostrule"
	"supervisor/internal/jail/wire"
	"supervisor/internal/network"
	"supervisor/internal/sys"
)

// inside lets the proxy find the jail's own servers.
func (c *carrier) inside() egress.Inside {
	const maxHosts = 16 << 20
	hosts, _ := sys.ReadFile(unix.AT_FDCWD, "/etc/hosts", 0, maxHosts) // without it, the jail knows no such names either
	return egress.Inside{Hosts: string(hosts), Connect: func(ctx context.Context, at netip.AddrPort) net.Conn {
		c.mu.Lock()
		leadsOut := c.forwarded[at.Port()]
		c.mu.Unlock()
		if leadsOut {
			return nil
		}
		conn, _ := c.dialJail(ctx, at) // then the gate decides
		return conn
	}}
}

func (c *carrier) noteRoute(route *network.Route) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if route.Kind == network.Forward {
		c.forwarded[route.Target.Port] = true
	}
}

func (c *carrier) dialPublished(ctx context.Context, port uint16) (conn net.Conn, err error) {
	for _, loopback := range hostrule.Loopbacks() {
		if conn, err = c.dialJail(ctx, netip.AddrPortFrom(loopback, port)); err == nil {
			break
		}
	}
	return conn, err
}

// dialJail connects to a server on the jail's loopback, with a socket that was made there.
//
// Invariant: it never reaches the host's loopback, since no gate is asked.
func (c *carrier) dialJail(ctx context.Context, at netip.AddrPort) (net.Conn, error) {
	const patience = 10 // seconds, for a server whose queue is full
	address, family := sys.Sockaddr(at)
	request := wire.Socket{Family: family}
	if c.sharesHost {
		request = wire.Socket{Address: at.Addr().AsSlice(), Port: at.Port(), Connects: true}
	}
	descriptors, err := c.ask(ctx, &network.Report{Socket: &request})
	if err != nil {
		return nil, err
	} else if len(descriptors) == 0 {
		return nil, unix.EMFILE // the kernel has dropped it
	}
	fd := descriptors[0]
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	if request.Connects {
		return net.FileConn(file)
	} else if !isOfAnotherNetwork(fd) {
		return nil, errors.New("the jail has no network of its own")
	}
	_ = unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &unix.Timeval{Sec: patience}) // then it waits longer
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Connect(fd, address)
	}
	if err != nil && !errors.Is(err, unix.EISCONN) {
		return nil, err
	}
	conn, err := net.FileConn(file)
	// With no server, a socket that happens to get that very port connects to itself.
	if err == nil && conn.LocalAddr().String() == conn.RemoteAddr().String() {
		return nil, errors.Join(unix.ECONNREFUSED, conn.Close())
	}
	return conn, err
}

// isOfAnotherNetwork reports whether a socket is known not to be of the host's network namespace.
func isOfAnotherNetwork(fd int) bool {
	own, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(own)
	ours, ourErr := unix.GetsockoptUint64(own, unix.SOL_SOCKET, unix.SO_NETNS_COOKIE)
	theirs, err := unix.GetsockoptUint64(fd, unix.SOL_SOCKET, unix.SO_NETNS_COOKIE)
	return ourErr == nil && err == nil && ours != theirs
}
