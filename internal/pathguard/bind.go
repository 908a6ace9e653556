package pathguard

import (
	"errors"
	"path"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// Bind judges a new socket file, has bind make it, and returns a handle on what then lies there.
//
// A socket reports its address as it was given, and programs pass that on. So bind gets the
// caller's own words if they mean the same here. The kernel then resolves them a second
// time, and whoever calls this must check that the handle is the socket's.
func (g *Guard) Bind(c *Caller, untrusted string, bind func(name string) error) (node int, err error) {
	err = g.makeEntry(c, Name{Dir: unix.AT_FDCWD, Untrusted: untrusted}, unix.S_IFSOCK, nil, func(p *place) error {
		if err = g.bindAt(c, untrusted, p, bind); err == nil {
			node, err = sys.Open(p.dir, p.entry(), unix.O_PATH|unix.O_NOFOLLOW, 0, unix.RESOLVE_NO_SYMLINKS)
		}
		return err
	})
	if errors.Is(err, unix.EEXIST) {
		return -1, unix.EADDRINUSE
	}
	return node, err
}

func (g *Guard) bindAt(c *Caller, untrusted string, p *place, bind func(name string) error) error {
	if _, _, err := c.applyUmask(p.dir, 0); err != nil {
		return err
	}
	if c != nil && c.SharesFS { // the thread must stay where it is
		if path.IsAbs(untrusted) && g.meansTheSame(c, untrusted, p) {
			return bind(untrusted)
		}
		return bind(sys.FDPath(p.dir) + "/" + p.entry())
	}
	home, err := sys.Pin(unix.AT_FDCWD, ".")
	if err != nil {
		return err
	}
	defer unix.Close(home)
	name := untrusted
	if !g.meansTheSame(c, untrusted, p) {
		name, err = p.entry(), unix.Fchdir(p.dir)
	}
	if err == nil {
		err = bind(name)
	}
	return errors.Join(err, unix.Fchdir(home))
}

// meansTheSame takes the thread to the caller's working directory if the path is relative.
func (g *Guard) meansTheSame(c *Caller, untrusted string, p *place) bool {
	if !path.IsAbs(untrusted) {
		cwd, err := g.pinDescriptor(c, unix.AT_FDCWD)
		if err != nil {
			return false
		}
		defer unix.Close(cwd)
		if unix.Fchdir(cwd) != nil {
			return false
		}
	}
	above, entry := path.Split(untrusted)
	folder, err := sys.Open(unix.AT_FDCWD, above+".", unix.O_PATH, 0, unix.RESOLVE_NO_MAGICLINKS)
	if err != nil {
		return false
	}
	defer unix.Close(folder)
	var found, judged unix.Stat_t
	return entry == p.entry() && unix.Fstat(folder, &found) == nil && unix.Fstat(p.dir, &judged) == nil && found.Dev == judged.Dev && found.Ino == judged.Ino
}
