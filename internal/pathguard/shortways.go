package pathguard

import (
	"errors"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// openPlain is the short way for most reads: with no link and no ".." in the
// path, its text is the object's real path. It leaves the rest to openOnce.
func (g *Guard) openPlain(c *Caller, name Name, flags int) (fd int, done bool, err error) {
	if name.Untrusted == "" {
		return -1, true, unix.ENOENT
	}
	base := noFolder
	if !path.IsAbs(name.Untrusted) {
		if base, err = g.baseFolder(c, name.Dir); err != nil {
			return -1, true, err
		}
		defer base.close()
	}
	err = unix.ELOOP
	if !strings.Contains(name.Untrusted, "..") {
		direct := c.pastCacheLink(name.Untrusted)
		p := place{path: path.Join(base.path, direct)}
		if fd, err = g.openJudged(base.fd, direct, &p, flags); errors.Is(err, unix.ENOENT) {
			return -1, true, g.absent(Read, p.path)
		}
	}
	if errors.Is(err, unix.ELOOP) && base.fd < 0 && flags&(unix.O_NOFOLLOW|unix.O_DIRECTORY) == 0 {
		return g.openThroughLinks(c, name.Untrusted, flags)
	}
	return fd, !errors.Is(err, unix.ELOOP), err
}

// openThroughLinks is the short way for libraries and caches, which are reached through links.
// The kernel follows those, and the object is judged by where it turns out to be.
func (g *Guard) openThroughLinks(c *Caller, untrusted string, flags int) (fd int, done bool, err error) {
	name := fold(path.Base(untrusted))
	if pattern, _ := g.Rules().tokenFile(name); pattern != nil || g.Rules().secretName(name) != nil {
		return -1, false, nil
	}
	object, err := sys.Open(-1, untrusted, unix.O_PATH, 0, unix.RESOLVE_NO_MAGICLINKS)
	if err != nil {
		return -1, false, nil
	}
	p, err := g.placeOf(object)
	if err != nil {
		return -1, false, nil
	}
	defer p.close()
	if v := g.judge(Read, &p); v.Effect != Allow || (v.Zone() != System && v.Zone() != Cache) {
		return -1, false, nil
	} else if v.Zone() == Cache && c != nil {
		c.cacheLink = guessLink(untrusted, p.path)
	}
	fd, err = g.reopen(p.object, flags)
	return fd, true, err
}

// openJudged opens name in dir for reading, given that p.path is where it leads
// without links, and fills in p.stat. ELOOP means that the long way is needed.
func (g *Guard) openJudged(dir int, name string, p *place, flags int) (int, error) {
	v := g.Rules().Judge(Read, p.path, File)
	// An entry in /proc is judged before it is opened, while its thread is pinned.
	if v.Effect != Allow || v.Zone() == Device || v.Zone() == Proc {
		return -1, unix.ELOOP
	}
	fd, err := sys.Open(dir, name, flags&^creationFlags, 0, unix.RESOLVE_NO_SYMLINKS)
	if err != nil {
		return -1, err
	}
	if unix.Fstat(fd, &p.stat) != nil || g.judgeObject(v, Read, p).Effect != Allow {
		unix.Close(fd)
		return -1, unix.ELOOP
	}
	return fd, nil
}

// createPlain is the short way to a new file with an ordinary name: the kernel
// itself refuses to reach an object that is already there.
func (g *Guard) createPlain(c *Caller, name Name, how How) (fd int, done bool, err error) {
	p, err := g.findParent(c, Create, name)
	defer p.close()
	if err != nil || p.slash || g.judge(Create, &p).Effect != Allow {
		return -1, err != nil, err
	}
	fd, err = g.create(c, &p, how)
	return fd, true, err
}
