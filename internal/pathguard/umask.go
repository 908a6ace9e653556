package pathguard

import (
	"sync"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// processUmask is that of every thread that has not unshared CLONE_FS.
var processUmask = sync.OnceValue(func() uint32 {
	own := Caller{thread: unix.Getpid()}
	defer own.Close()
	mask, _ := own.number("Umask", 8) // without it no mode is mended
	return uint32(mask)
})

// applyUmask returns the mode to ask of the kernel for a new object in dir, and the bits that
// the kernel will wrongly take from it.
//
// A thread with a umask of its own takes the caller's, and the kernel applies that or a default
// ACL in its place. Docker's seccomp profile allows no such thread.
func (c *Caller) applyUmask(dir int, mode uint32) (asked, lost uint32, err error) {
	if c == nil {
		return mode, 0, nil
	}
	mask, err := c.number("Umask", 8)
	switch {
	case err != nil:
	case !c.SharesFS:
		if c.umask != mask+1 {
			unix.Umask(mask)
			c.umask = mask + 1
		}
	case uint32(mask) != processUmask():
		if size, _ := unix.Getxattr(sys.FDPath(dir), "system.posix_acl_default", nil); size <= 0 {
			mode &^= uint32(mask)
			lost = mode & processUmask()
		}
	}
	return mode, lost, err
}

func restoreBits(object int, lost uint32) {
	var st unix.Stat_t
	if unix.Fstat(object, &st) == nil && st.Mode&unix.S_IFMT != unix.S_IFLNK {
		_ = unix.Chmod(sys.FDPath(object), st.Mode&0o7777|lost) // some file systems have no modes
	}
}

// openNew is an open that makes a file.
func (c *Caller) openNew(dir int, name string, flags int, mode uint32) (int, error) {
	mode, lost, err := c.applyUmask(dir, mode)
	if err != nil {
		return -1, err
	}
	fd, err := sys.Open(dir, name, flags, mode, 0)
	if err == nil && lost != 0 {
		restoreBits(fd, lost)
	}
	return fd, err
}

// makeNew calls create, which is mkdirat or mknodat, at p.
func (g *Guard) makeNew(c *Caller, p *place, mode uint32, create func(mode uint32) error) error {
	mode, lost, err := c.applyUmask(p.dir, mode)
	if err == nil {
		err = create(mode)
	}
	// Another thread may have put something else there by now, so it is judged anew.
	if err == nil && lost != 0 && p.pin() == nil && p.exists() && (g.isSharedEntry(p.path) || g.judge(Chmod, p).Effect == Allow) {
		restoreBits(p.object, lost)
	}
	return err
}
