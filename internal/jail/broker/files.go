package broker

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/filter"
	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
)

// openFlags are the flags that open heeds. It ignores others, and openat2 rejects them.
const openFlags = unix.O_ACCMODE | unix.O_CREAT | unix.O_EXCL | unix.O_NOCTTY | unix.O_TRUNC | unix.O_APPEND |
	unix.O_NONBLOCK | unix.O_SYNC | unix.O_ASYNC | unix.O_DIRECT | unix.O_DIRECTORY | unix.O_NOFOLLOW |
	unix.O_NOATIME | unix.O_CLOEXEC | unix.O_TMPFILE

const executable = 0o111

func makesFile(flags int) bool {
	return flags&unix.O_CREAT != 0 || flags&unix.O_TMPFILE == unix.O_TMPFILE
}

func (c *call) open() (result, error) {
	how := pathguard.How{Flags: c.int(filter.Flags) & openFlags}
	if makesFile(how.Flags) {
		how.Mode = c.mode() & 0o7777
	}
	// Landlock lets a command open nothing but devices for writing, so the kernel can
	// do this one itself. Only so can a terminal become the caller's own. On a shared
	// host it would also reach the terminals of others.
	if access := how.Flags & unix.O_ACCMODE; c.variant&filter.SharedHost == 0 && (access == unix.O_WRONLY || access == unix.O_RDWR) && isDeviceName(c.from.Untrusted) {
		return result{kind: proceed}, nil
	}
	return c.openWith(how)
}

func isDeviceName(path string) bool {
	return path == "/dev/null" || path == "/dev/tty" || path == "/dev/ptmx" || strings.HasPrefix(path, "/dev/pts/")
}

// openHow is openat2(Dir, Path, A: how, B: size).
func (c *call) openHow() (result, error) {
	var how unix.OpenHow
	size := c.args[filter.B]
	if size < unix.SizeofOpenHow {
		return result{}, unix.EINVAL
	} else if size > uint64(len(c.buffer)) {
		return result{}, unix.E2BIG
	}
	raw := c.buffer[:size]
	if err := c.memory.read(c.args[filter.A], raw); err != nil {
		return result{}, err
	}
	if copy(sys.BytesOf(&how), raw); strings.Trim(string(raw[unix.SizeofOpenHow:]), "\x00") != "" {
		return result{}, unix.E2BIG
	}
	// The kernel checks these before it looks at the path.
	if _, err := unix.Openat2(-1, "", &how); !errors.Is(err, unix.ENOENT) {
		return result{}, err
	}
	if how.Flags&unix.O_PATH != 0 {
		// A handle cannot be injected, so the caller gets the object open for reading.
		how.Flags = how.Flags&^unix.O_PATH | unix.O_NONBLOCK
	}
	return c.openWith(pathguard.How{Flags: int(how.Flags) & openFlags, Mode: uint32(how.Mode), Resolve: how.Resolve})
}

func (c *call) openWith(how pathguard.How) (result, error) {
	// A read has no effect, and injecting its result confirms the caller.
	if how.Changes() {
		if err := c.confirm(); err != nil {
			return result{}, err
		}
	}
	c.how = how
	fd, err := c.guard.Open(c.caller, c.from, how)
	opened := result{kind: give, fd: fd, closeOnExec: how.ClosesOnExec()}
	switch {
	case !how.Changes():
		opened.kind = lend
	case how.IsExclusive() && how.Mode&executable == 0 && !c.guard.AwaitsClose():
		opened.kind = lendForWriting
	}
	return opened, err
}

// truncate is truncate(Path, A: length).
func (c *call) truncate() error {
	// The kernel would hold the length against init's limit, and not the caller's.
	length, limit := int64(c.args[filter.A]), unix.Rlimit{}
	if err := unix.Prlimit(int(c.memory), unix.RLIMIT_FSIZE, nil, &limit); err != nil {
		return err
	} else if length > 0 && uint64(length) > limit.Cur {
		return unix.EFBIG
	}
	return c.guard.Truncate(c.caller, c.from, length)
}

func (c *call) unlink() error { return c.guard.Unlink(c.caller, c.from, c.int(filter.Flags)) }

func (c *call) rename() error {
	return c.guard.Rename(c.caller, c.from, c.to, uint(uint32(c.args[filter.Flags])))
}

func (c *call) link() error { return c.guard.Link(c.caller, c.from, c.to, c.int(filter.Flags)) }

func (c *call) symlink() error { return c.guard.Symlink(c.caller, c.from.Untrusted, c.to) }

func (c *call) mkdir() error { return c.guard.Mkdir(c.caller, c.from, c.mode()) }

func (c *call) mknod() error { return c.guard.Mknod(c.caller, c.from, c.mode()) }

func (c *call) chmod() error {
	if c.mode()&executable != 0 {
		c.loans.outlastWriters()
	}
	return c.guard.Chmod(c.caller, c.from, c.mode(), c.int(filter.Flags))
}

// chown is chown(Path, A: owner, B: group).
func (c *call) chown() error {
	return c.guard.Chown(c.caller, c.from, c.int(filter.A), c.int(filter.B), c.int(filter.Flags))
}

// setAttribute is setxattr(Path, A: name, B: value, C: size, D: flags).
func (c *call) setAttribute() (result, error) {
	const maxValue = 64 << 10
	name, err := c.attributeName()
	if err != nil {
		return result{}, err
	}
	if c.args[filter.C] > maxValue {
		return result{}, unix.E2BIG
	}
	value := make([]byte, c.args[filter.C])
	if err := errors.Join(c.memory.read(c.args[filter.B], value), c.confirm()); err != nil {
		return result{}, err
	}
	c.loans.outlastWriters() // an access list can make a file executable
	return result{}, c.guard.SetAttribute(c.caller, c.from, c.int(filter.Flags), name, value, c.int(filter.D))
}
