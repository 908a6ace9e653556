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
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return isFIFO(fd)
}

func isFIFO(fd int) bool {
	var st unix.Stat_t
	return unix.Fstat(fd, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFIFO
}

// Listen returns a channel that is closed when one of the secrets is replaced. Call it before they are read.
// deaf has an error for each secret whose replacement would go unheard. It reads on from the listener's name.
func Listen(folder string, wanted []policy.Secret) (rung <-chan struct{}, stop func(), deaf []error) {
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
		} else if secret.Source.Kind != policy.FromEnv { // nothing can replace a variable of ours
			deaf = append(deaf, fmt.Errorf(`will not notice when the secret %s is replaced or removed, so restart "supervisor serve" then: %w`, secret.Name, err))
		}
	}
	return heard, func() {
		for _, fifo := range fifos {
			fifo.Close()
		}
	}, deaf
}

func open(folder, name string) (*os.File, error) {
	if folder == "" {
		return nil, errors.New("there is no home folder; set HOME or XDG_STATE_HOME")
	}
	fifo, err := makeFIFO(folder, name)
	if err != nil {
		return nil, fmt.Errorf("cannot make a FIFO in %s: %w; mend that, or set XDG_STATE_HOME to a folder of yours", folder, err)
	}
	return fifo, nil
}

func makeFIFO(folder, name string) (*os.File, error) {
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
	if !isFIFO(fd) {
		unix.Close(fd)
		return nil, fmt.Errorf("%s exists and is not a FIFO", name)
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
