package approval

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/statefile"
	"supervisor/internal/sys"
)

// Folder is the usual path in home of the sockets, one for each supervisor that has something to answer or revoke.
const Folder = ".local/state/supervisor/approvals"

const (
	socketSuffix   = ".sock"
	socketPatience = 10 * time.Second
	maxConnections = 16
)

// socket is a desk's listener, with its name in the pinned folder.
type socket struct {
	file *os.File
	dir  int
	name string
}

// listen opens the desk's socket unless it is open. The lock is held.
func (d *Desk) listen() error {
	if d.socket != nil || d.closed {
		return nil
	}
	if d.config.Folder == "" {
		return errors.New(`"supervisor approve" needs a state folder; set HOME, or XDG_STATE_HOME to a folder outside the workspace`)
	}
	dir, err := statefile.MakeFolder(d.config.Folder)
	if err == nil {
		if d.socket, err = listenIn(dir); err != nil {
			unix.Close(dir)
		}
	}
	if err != nil {
		return fmt.Errorf(`cannot make a socket for "supervisor approve" in %s: %w; set XDG_STATE_HOME to a folder of your own`, d.config.Folder, err)
	}
	go d.socket.accept(d.respond)
	return nil
}

// address goes through the folder's descriptor, because a socket's path may have only 107 bytes.
func address(dir int, name string) *unix.SockaddrUnix {
	return &unix.SockaddrUnix{Name: sys.FDPath(dir) + "/" + name}
}

func newSocket() (int, error) {
	return unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
}

func listenIn(dir int) (*socket, error) {
	if err := unix.Fchmod(dir, 0o700); err != nil {
		return nil, err
	}
	for _, name := range socketsIn(dir) {
		if fd, err := dial(dir, name); err == nil {
			unix.Close(fd)
		}
	}
	fd, err := newSocket()
	if err != nil {
		return nil, err
	}
	// It gets its name once it listens. Before that, others would take it for a dead supervisor's.
	draft := fmt.Sprintf("%d-%08x", os.Getpid(), rand.Uint32())
	if err = unix.Bind(fd, address(dir, draft)); err == nil {
		if err = unix.Listen(fd, 64); err == nil {
			err = unix.Renameat(dir, draft, dir, draft+socketSuffix)
		}
		if err != nil {
			_ = unix.Unlinkat(dir, draft, 0) // the first error is the one to report
		}
	}
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	return &socket{file: os.NewFile(uintptr(fd), "socket"), dir: dir, name: draft + socketSuffix}, nil
}

func socketsIn(dir int) (names []string) {
	_ = sys.EachEntry(dir, ".", func(name string, _ uint8) bool { // a folder that was deleted has none
		if strings.HasSuffix(name, socketSuffix) {
			names = append(names, strings.Clone(name))
		}
		return true
	})
	return names
}

var errGone = errors.New("the supervisor has ended")

// dial connects to a supervisor of this user. It removes the socket of one that was killed.
func dial(dir int, name string) (int, error) {
	fd, err := newSocket()
	if err != nil {
		return -1, err
	}
	switch err = unix.Connect(fd, address(dir, name)); {
	case errors.Is(err, unix.ECONNREFUSED), errors.Is(err, unix.ENOENT):
		_ = unix.Unlinkat(dir, name, 0) // another process may have been quicker
		err = errGone
	case err == nil && !isOwnPeer(fd):
		err = statefile.ErrNotOwn
	}
	if err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

func isOwnPeer(fd int) bool {
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	return err == nil && int(peer.Uid) == os.Geteuid()
}

// accept serves this user's connections until the socket is closed.
func (s *socket) accept(serve func(*os.File)) {
	raw, err := s.file.SyscallConn()
	for busy := make(chan struct{}, maxConnections); err == nil; {
		var (
			fd     int
			failed error
		)
		err = raw.Read(func(listener uintptr) bool {
			fd, _, failed = unix.Accept4(int(listener), unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
			return !errors.Is(failed, unix.EAGAIN)
		})
		switch {
		case err != nil:
		case failed != nil:
			time.Sleep(50 * time.Millisecond) // descriptors may come free
		case !isOwnPeer(fd):
			unix.Close(fd)
		default:
			busy <- struct{}{}
			go func() {
				connection := os.NewFile(uintptr(fd), "socket")
				serve(connection)
				connection.Close()
				<-busy
			}()
		}
	}
}

func (s *socket) close() {
	_ = unix.Unlinkat(s.dir, s.name, 0) // what stays is removed by the next to dial it
	s.file.Close()
	unix.Close(s.dir)
}
