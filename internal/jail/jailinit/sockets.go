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
	if err == nil && request.Path != "" {
		if err = unix.Bind(fd, &unix.SockaddrUnix{Name: request.Path}); err == nil {
			err = unix.Listen(fd, unix.SOMAXCONN)
		}
	}
	if err != nil {
		s.send(&wire.Event{Call: call, NotStarted: &wire.NotStarted{Message: err.Error()}})
		return
	}
	s.send(&wire.Event{Call: call, Started: &struct{}{}}, fd)
}
