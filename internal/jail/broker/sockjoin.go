package broker

import (
	"errors"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// recheck is how often a connection that waits for room at its server is looked at. The kernel tries again only after a second.
const recheck = 20 * time.Millisecond

// join connects to a server that was the jail's a moment ago. The jail can close that at any time, and a
// service of the host's can then take the port. So the port is watched until the handshake is over.
func (n *Network) join(fd, family int, at netip.AddrPort) error {
	// The caller may have made the socket one that blocks.
	var mu sync.Mutex
	var watch *time.Timer
	mu.Lock()
	watch = time.AfterFunc(recheck, func() {
		mu.Lock()
		defer mu.Unlock()
		if watch != nil {
			n.stillWaits(fd, at)
			watch.Reset(recheck)
		}
	})
	mu.Unlock()
	err := withAddress(unix.SYS_CONNECT, fd, rawAddress(family, at))
	mu.Lock()
	watch.Stop()
	watch = nil
	mu.Unlock()
	if !n.stillWaits(fd, at) {
		return err
	}
	watched, dupErr := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if dupErr != nil {
		reset(fd)
		return dupErr
	}
	go func() {
		defer unix.Close(watched)
		for time.Sleep(recheck); n.stillWaits(watched, at); {
			time.Sleep(recheck)
		}
	}()
	return err
}

// reset ends a connection, and drops what it has received.
func reset(fd int) {
	_ = withAddress(unix.SYS_CONNECT, fd, make([]byte, unix.SizeofSockaddrInet4)) // AF_UNSPEC suits a socket in any state
}

// stillWaits ends a connection that may reach, or have reached, another server than the jail's.
func (n *Network) stillWaits(fd int, at netip.AddrPort) bool {
	const synSent = 2
	info, infoErr := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	waits := infoErr != nil || info.State == synSent
	if own, foreign, err := n.servers(at); err != nil || infoErr != nil || foreign || waits && !own {
		reset(fd)
		return false
	}
	return waits
}

// Dial returns a connection to a server of the jail's, and to no other.
func (n *Network) Dial(at netip.AddrPort) (int, error) {
	at, err := destination(netip.AddrPortFrom(at.Addr().Unmap(), at.Port()))
	if err == nil {
		err = n.checkServer(at)
	}
	if err != nil {
		return -1, err
	}
	_, family := sys.Sockaddr(at)
	fd, err := newSocket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return -1, err
	}
	if err = n.join(fd, family, at); errors.Is(err, unix.EINPROGRESS) {
		const patience = 10_000 // milliseconds, for a server whose queue is full
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			_, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, patience)
		}
	}
	if _, peerErr := sys.PeerAddress(fd); err != nil || peerErr != nil {
		reset(fd)
		unix.Close(fd)
		return -1, unix.ECONNREFUSED
	}
	return fd, nil
}
