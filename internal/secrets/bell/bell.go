// Package bell tells the running sessions and MCP servers that a secret of theirs has been replaced.
//
// Each source has a FIFO that those who use it hold open. Opening and closing it for writing hangs them all up at once,
// and nothing is left to clean up after a crash. No jail can reach the folder.
package bell

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"supervisor/internal/policy"
	"supervisor/internal/statefile"
	"supervisor/internal/sys"
)

// Folder is the usual path in home of the FIFOs.
const Folder = ".local/state/supervisor/secrets-in-use"

func nameOf(source policy.SecretSource) string {
	return fmt.Sprintf("v1-%x", sha256.Sum256(fmt.Appendf(nil, "%s %q %q", source.Kind, source.Where, source.Args)))
}

// Ring reports whether any server was listening.
func Ring(folder string, source policy.SecretSource) bool {
	fd, err := sys.Open(unix.AT_FDCWD, folder+"/"+nameOf(source), unix.O_WRONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0, 0)
	return err == nil && unix.Close(fd) == nil
}

// Listen returns a channel that is closed when one of the secrets is replaced. Call it before they are read.
// A user without a state folder gets one that never is.
func Listen(folder string, wanted []policy.Secret) (rung <-chan struct{}, stop func()) {
	heard := make(chan struct{})
	hear := sync.OnceFunc(func() { close(heard) })
	var fifos []*os.File
	for _, secret := range wanted {
		if fifo, err := open(folder, nameOf(secret.Source)); err == nil {
			fifos = append(fifos, fifo)
			go func() {
				if awaitHangUp(fifo) == nil {
					hear()
				}
			}()
		}
	}
	return heard, func() {
		for _, fifo := range fifos {
			fifo.Close()
		}
	}
}

func open(folder, name string) (*os.File, error) {
	dir, err := statefile.MakeFolder(folder)
	if err != nil {
		return nil, err
	}
	defer unix.Close(dir)
	if err := unix.Mkfifoat(dir, name, 0o600); err != nil && !errors.Is(err, unix.EEXIST) {
		return nil, err
	}
	fd, err := sys.Open(dir, name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// awaitHangUp cannot read, since that gives the end of the file before any writer has come, too.
func awaitHangUp(fifo *os.File) error {
	raw, err := fifo.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Read(func(fd uintptr) bool {
		fds := []unix.PollFd{{Fd: int32(fd)}}
		for _, err := unix.Poll(fds, 0); errors.Is(err, unix.EINTR); {
			_, err = unix.Poll(fds, 0)
		}
		return fds[0].Revents&unix.POLLHUP != 0
	})
}
