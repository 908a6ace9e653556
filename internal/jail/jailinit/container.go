package jailinit

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/floor"
	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/sys"
)

// stage is the sources of a container, in the order in which it has them.
type stage []wire.Stamp

func containerEntrance() entrance {
	var sources stage
	return entrance{
		connect: func() (fd int, err error) {
			if sources, err = arrive(); err != nil {
				return -1, errNotStarted
			}
			return connectInNamespaces()
		},
		enter: func(jail *plan.Jail) error {
			if err := sources.layOverImage(jail); err != nil {
				return err
			}
			return floor.EnterFileSystem(jail)
		},
	}
}

// arrive gives a container's process the standard streams that a child of the supervisor is born with.
func arrive() (stage, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	door := &wire.Conn[wire.Arrival, wire.Welcome]{FD: fd}
	defer door.Close()
	if err := unix.Connect(fd, &unix.SockaddrUnix{Name: wire.Door}); err != nil {
		return nil, err
	}
	self, err := unix.PidfdOpen(os.Getpid(), 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(self)
	groups, err := unix.Getgroups()
	if err == nil {
		err = door.Send(&wire.Arrival{Groups: groups}, self)
	}
	if err != nil {
		return nil, err
	}
	welcome, streams, err := door.Receive()
	if err != nil || len(streams) != 2 {
		return nil, errors.New("no welcome came")
	}
	defer sys.CloseAll(streams)
	if err := errors.Join(unix.Dup3(streams[0], unix.Stdin, 0), unix.Dup3(streams[1], unix.Stdout, 0), unix.Dup3(streams[1], unix.Stderr, 0)); err != nil {
		return nil, err
	}
	return welcome.Sources, nil
}

// restage points mounts at the container's copies of their sources.
//
// Invariant: each is the object that the supervisor pinned. Another jail could have put a link
// on its path since, and the runtime would have followed that as root.
func (s stage) restage(mounts []plan.Mount) error {
	for i, stamp := range s {
		fd, err := sys.Pin(unix.AT_FDCWD, wire.Staged(i))
		if err != nil {
			return fmt.Errorf("find %s in the container: %w; use an image whose /dev is a folder", stamp.Path, err)
		}
		var st unix.Stat_t
		err = unix.Fstat(fd, &st)
		unix.Close(fd)
		if err != nil || st.Dev != stamp.Device || st.Ino != stamp.Inode {
			return fmt.Errorf("containerd has mounted something else for %s; start again, with a daemon that sees the same files as you", stamp.Path)
		}
	}
	plan.Restage(mounts, func(onHost string) string {
		return wire.Staged(slices.IndexFunc(s, func(stamp wire.Stamp) bool { return stamp.Path == onHost })) // nothing is at -1
	})
	return nil
}

// layOverImage completes the plan of a jail in a container, whose root is still the image.
func (s stage) layOverImage(jail *plan.Jail) error {
	const empty = wire.Stage + "/empty"
	if err := errors.Join(s.restage(jail.Mounts), unix.Mkdir(empty, 0)); err != nil {
		return err
	}
	hostname, _ := os.Hostname() // without one, only localhost is known
	defer unix.Umask(unix.Umask(0))
	_ = unix.Mkdir("/etc", 0o755) // nearly every image has it
	for name, amended := range jail.Image.Accounts(hostname) {
		amend("/etc/"+name, amended)
	}
	if err := jail.LayOverImage(os.DirFS("/"), empty); err != nil {
		return fmt.Errorf("read the image: %w", err)
	}
	return nil
}

// amend changes a file in the container's own snapshot. One that the image has as a link stays as
// it is, since the link could lead to the stage. Programs then only miss a name.
func amend(file string, amended func(string) string) {
	const within, maxSize = unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV, 16 << 20
	old, err := sys.ReadFile(unix.AT_FDCWD, file, within, maxSize)
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return
	}
	if fd, err := sys.Open(unix.AT_FDCWD, file, unix.O_WRONLY|unix.O_CREAT, 0o644, within); err == nil {
		_ = sys.WriteAll(fd, []byte(amended(string(old)))) // the snapshot goes with the container
		unix.Close(fd)
	}
}
