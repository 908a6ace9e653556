package broker

import (
	"errors"
	"net/netip"
	"sync"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// A door is an address that leads to the supervisor: its proxy, or an allowed port of the host's. Nothing
// listens there on the host, so no other user or jail can use it, and every jail can have the same one.

// OpenDoor returns a socket that receives, as a descriptor, the far end of each connection that the jail makes to an address.
func (n *Network) OpenDoor(at netip.AddrPort) (int, error) {
	n.listening.Lock()
	defer n.listening.Unlock()
	if _, taken := n.doors[at]; taken {
		return -1, unix.EADDRINUSE
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	n.doors[at] = pair[0]
	return pair[1], nil
}

func (n *Network) doorAt(at netip.AddrPort) (int, bool) {
	n.listening.RLock()
	defer n.listening.RUnlock()
	door, found := n.doors[at]
	return door, found
}

// hasDoorOn reports whether a port is barred to the jail's servers. One there would get what
// the supervisor sends to that port of the host, a secret included.
func (n *Network) hasDoorOn(port uint16) bool {
	n.listening.RLock()
	defer n.listening.RUnlock()
	for at := range n.doors {
		if at.Port() == port {
			return true
		}
	}
	return false
}

// passage makes both ends of a connection. Its listeners, one for each kind of address, serve only that.
type passage struct {
	mu        sync.Mutex
	listeners map[netip.Addr]int
}

// pass connects a socket, and sends the other end through a door.
func (p *passage) pass(fd, family int, like netip.Addr, door int) error {
	far, connectErr := p.connect(fd, family, loopbackLike(like))
	if far < 0 {
		return connectErr
	}
	defer unix.Close(far)
	if unix.Sendmsg(door, []byte{0}, unix.UnixRights(far), nil, unix.MSG_NOSIGNAL) != nil {
		reset(fd)
		return unix.ECONNREFUSED
	}
	return connectErr
}

// connect returns the far end, or -1. The error may be that of a socket that does not block.
func (p *passage) connect(fd, family int, loopback netip.Addr) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	listener, err := p.listener(loopback)
	if err != nil {
		return -1, err
	}
	at, err := sys.LocalAddress(listener)
	if err != nil {
		return -1, err
	}
	acceptFrom(listener, netip.AddrPort{}) // strangers may have filled the queue
	if err = withAddress(unix.SYS_CONNECT, fd, rawAddress(family, at)); err != nil && !errors.Is(err, unix.EINPROGRESS) {
		reset(fd)
		return -1, err
	}
	const tries, milliseconds = 50, 100
	near, _ := sys.LocalAddress(fd) // then no connection matches
	for range tries {
		if far := acceptFrom(listener, near); far >= 0 {
			return far, err
		}
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}, milliseconds) // the next try shows the outcome
	}
	reset(fd)
	return -1, unix.ETIMEDOUT
}

// acceptFrom closes every waiting connection until it finds the one from peer. Without that it returns -1.
func acceptFrom(listener int, peer netip.AddrPort) int {
	for range 2 * unix.SOMAXCONN {
		fd, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC)
		if errors.Is(err, unix.ECONNABORTED) {
			continue
		} else if err != nil {
			break
		}
		// One that has been reset has no peer, so no two can have the same.
		if from, err := sys.PeerAddress(fd); err == nil && from == peer {
			return fd
		}
		unix.Close(fd)
	}
	return -1
}

func (p *passage) listener(loopback netip.Addr) (int, error) {
	if fd, found := p.listeners[loopback]; found {
		return fd, nil
	}
	address, family := sys.Sockaddr(netip.AddrPortFrom(loopback, 0))
	fd, err := newSocket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return -1, err
	}
	sys.StopPacing(fd)
	if err = unix.Bind(fd, address); err == nil {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		unix.Close(fd)
		return -1, err
	}
	p.listeners[loopback] = fd
	return fd, nil
}
