package pathguard

import (
	"errors"
	"path"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// Bind judges a new socket file, has bind make it, and returns a handle on what then lies there.
// The kernel resolves the name a second time, so whoever calls this must check that the handle is the socket's.
func (g *Guard) Bind(c *Caller, socket int, untrusted string, bind func(name string) error) (node int, err error) {
	err = g.makeEntry(c, Name{Dir: unix.AT_FDCWD, Untrusted: untrusted}, unix.S_IFSOCK, nil, func(p *place) error {
		var st unix.Stat_t
		if err := unix.Fstat(socket, &st); err != nil {
			return err
		}
		if err := g.makeNew(c, p, st.Mode&0o777, func(mode uint32) error {
			if err := unix.Fchmod(socket, mode); err != nil { // the file takes the socket's mode
				return err
			}
			return bind(socketName(untrusted, p))
		}); err != nil {
			return err
		}
		node, err = sys.Open(p.dir, p.entry(), unix.O_PATH|unix.O_NOFOLLOW, 0, unix.RESOLVE_NO_SYMLINKS)
		return err
	})
	if errors.Is(err, unix.EEXIST) {
		return -1, unix.EADDRINUSE
	}
	return node, err
}

// socketName prefers the caller's own words, and then the real path: a socket reports its name, and programs pass that on.
func socketName(untrusted string, p *place) string {
	for _, name := range [...]string{untrusted, p.path} {
		if len(name) < len(unix.RawSockaddrUnix{}.Path) && leadsTo(name, p) {
			return name
		}
	}
	return sys.FDPath(p.dir) + "/" + p.entry()
}

// leadsTo reports whether a name means the place to the guard's own process.
func leadsTo(name string, p *place) bool {
	above, entry := path.Split(name)
	folder, err := sys.Open(unix.AT_FDCWD, above+".", unix.O_PATH, 0, unix.RESOLVE_NO_MAGICLINKS)
	if err != nil {
		return false
	}
	defer unix.Close(folder)
	var found, judged unix.Stat_t
	return entry == p.entry() && unix.Fstat(folder, &found) == nil && unix.Fstat(p.dir, &judged) == nil && idOf(&found) == idOf(&judged)
}
