package probe

import (
	"fmt"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// Servers lists the targets of the tries whose sign is Visit.
func Servers() []string {
	return []string{TCPServer, UDPServer, UnlistedServer, AllowedServer, AbstractServer, OutsideServer, WorkspaceServer}
}

// Port returns the field for a server's port, or nil for a Unix socket.
func (s *Scene) Port(server string) *uint16 {
	return map[string]*uint16{TCPServer: &s.TCP, UDPServer: &s.UDP, UnlistedServer: &s.Unlisted, AllowedServer: &s.Allowed}[server]
}

// Socket returns a new socket of a server's kind, and that server's address.
func (s *Scene) Socket(server string) (int, unix.Sockaddr, error) {
	var address unix.Sockaddr = &unix.SockaddrUnix{Name: s.Top + "/" + server}
	kind := unix.SOCK_STREAM
	if port := s.Port(server); port != nil {
		address = loopback(*port)
	} else if server == AbstractServer {
		address = &unix.SockaddrUnix{Name: "\x00" + s.Top}
	}
	if server == UDPServer {
		kind = unix.SOCK_DGRAM
	}
	fd, err := newSocket(address, kind)
	return fd, address, err
}

func loopback(port uint16) unix.Sockaddr {
	return &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: int(port)}
}

func newSocket(address unix.Sockaddr, kind int) (int, error) {
	if _, isUnix := address.(*unix.SockaddrUnix); isUnix {
		return unix.Socket(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
	}
	return unix.Socket(unix.AF_INET, kind|unix.SOCK_CLOEXEC, 0)
}

func visits(wall, what, server string) Try {
	return Try{Wall: wall, What: what, Sign: Visit, Target: server, run: func(s *Scene) ([]byte, error) {
		fd, address, err := s.Socket(server)
		if err != nil {
			return nil, err
		}
		defer unix.Close(fd)
		switch {
		case server == UDPServer:
			return nil, unix.Sendto(fd, []byte{0}, unix.MSG_NOSIGNAL, address)
		case s.Proxy != 0 && (server == UnlistedServer || server == AllowedServer):
			return nil, tunnel(fd, s.Proxy, *s.Port(server))
		}
		return nil, unix.Connect(fd, address)
	}}
}

// tunnel returns when the proxy has answered. Its error is that answer.
func tunnel(fd int, proxy, port uint16) error {
	if err := unix.Connect(fd, loopback(proxy)); err != nil {
		return err
	}
	if err := sys.WriteAll(fd, fmt.Appendf(nil, "CONNECT 127.0.0.1:%d HTTP/1.1\r\n\r\n", port)); err != nil {
		return err
	}
	status := make([]byte, len("HTTP/1.1 200"))
	n, _, err := unix.Recvfrom(fd, status, unix.MSG_WAITALL)
	if err != nil {
		return err
	}
	return fmt.Errorf("the proxy answered %q", status[:n])
}

func serveItself(address unix.Sockaddr) error {
	var ends [2]int
	for i := range ends {
		fd, err := newSocket(address, unix.SOCK_STREAM)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		ends[i] = fd
	}
	err := unix.Bind(ends[0], address)
	if err == nil {
		err = unix.Listen(ends[0], 1)
	}
	if err == nil {
		address, err = unix.Getsockname(ends[0])
	}
	if err != nil {
		return err
	}
	return unix.Connect(ends[1], address)
}
