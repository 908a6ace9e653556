package jailinit

import (
	"net/netip"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/broker"
	"supervisor/internal/jail/wire"
	"supervisor/internal/sys"
)

// Network implements broker.Overseer.
func (o *overseer) Network() *broker.Network { return o.server.network }

func (s *server) socket(call uint64, request *wire.Socket) {
	answer := func(fd int, err error) {
		if err != nil {
			s.send(&wire.Event{Call: call, NotStarted: &wire.NotStarted{Message: err.Error()}})
			return
		}
		s.send(&wire.Event{Call: call, Started: &struct{}{}}, fd)
		unix.Close(fd)
	}
	address, _ := netip.AddrFromSlice(request.Address) // only a port needs one
	switch at := netip.AddrPortFrom(address, request.Port); {
	case s.sharesHost && request.Connects:
		go func() { answer(s.network.Dial(at)) }()
	case s.sharesHost && request.Port != 0:
		answer(s.network.OpenDoor(at))
	case request.Path != "":
		answer(s.listen(&unix.SockaddrUnix{Name: request.Path}, unix.AF_UNIX))
	case request.Port != 0:
		answer(s.listen(sys.Sockaddr(at)))
	case s.sharesHost:
		answer(-1, unix.EINVAL) // it would be a socket of the host's
	default:
		answer(unix.Socket(request.Family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
	}
}

func (s *server) listen(address unix.Sockaddr, family int) (int, error) {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	listen := unix.Listen
	if s.sharesHost {
		listen = s.network.Listen
	}
	if err = unix.Bind(fd, address); err == nil {
		err = listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}
