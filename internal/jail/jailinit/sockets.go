package jailinit

import (
	"golang.org/x/sys/unix"

	"supervisor/internal/jail/wire"
)

func (s *server) socket(call uint64, request *wire.Socket) {
	fd, err := unix.Socket(request.Family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		defer unix.Close(fd)
	}
	var address unix.Sockaddr
	if request.Path != "" {
		address = &unix.SockaddrUnix{Name: request.Path}
	} else if request.Port != 0 {
		address = &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: int(request.Port)}
	}
	if err == nil && address != nil {
		if err = unix.Bind(fd, address); err == nil {
			err = unix.Listen(fd, unix.SOMAXCONN)
		}
	}
	if err != nil {
		s.send(&wire.Event{Call: call, NotStarted: &wire.NotStarted{Message: err.Error()}})
		return
	}
	s.send(&wire.Event{Call: call, Started: &struct{}{}}, fd)
}
