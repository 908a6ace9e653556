package pathguard

import (
	"errors"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// findRestricted is findObject under the RESOLVE_ flags of openat2. The caller
// relies on those for its own safety, so the kernel applies them.
func (g *Guard) findRestricted(c *Caller, op Op, name Name, follow bool, resolve uint64) (place, error) {
	if name.Untrusted == "" {
		return nowhere, unix.ENOENT
	}
	base, err := g.pinDescriptor(c, name.Dir)
	if err == nil {
		defer unix.Close(base)
	} else if !path.IsAbs(name.Untrusted) || resolve&unix.RESOLVE_IN_ROOT != 0 {
		return nowhere, err
	}
	flags := unix.O_PATH
	if !follow {
		flags |= unix.O_NOFOLLOW
	}
	// To the kernel, "self" is the guard's process.
	if rest, ok := strings.CutPrefix(name.Untrusted, "/proc/self/"); ok && resolve&unix.RESOLVE_NO_SYMLINKS == 0 {
		pid, err := c.Process()
		if err != nil {
			return nowhere, err
		}
		name.Untrusted = "/proc/" + strconv.Itoa(pid) + "/" + rest
	}
	resolve |= unix.RESOLVE_NO_MAGICLINKS
	for untrusted, links := name.Untrusted, 0; links <= maxLinks; links++ {
		object, err := sys.Open(base, untrusted, flags, 0, resolve)
		if last := path.Base(untrusted); err == nil && (op != Create || !strings.HasSuffix(untrusted, "/") || last == "." || last == "..") {
			return g.withFolder(g.placeOf(object))
		}
		if err == nil {
			unix.Close(object)
		} else if op != Create {
			return nowhere, err
		}
		p, target, err := g.findNewName(base, untrusted, resolve, follow, err)
		if target == "" {
			return p, err
		}
		untrusted = target
	}
	return nowhere, unix.ELOOP
}

// findNewName finds where a file would be made, given the error of looking for it.
// If a link has that name, it returns the path to try instead.
func (g *Guard) findNewName(base int, untrusted string, resolve uint64, follow bool, lookup error) (p place, instead string, err error) {
	trimmed := strings.TrimRight(untrusted, "/")
	folders, last := path.Split(trimmed)
	p = place{object: -1, name: last}
	if p.dir, err = sys.Open(base, folders+".", unix.O_PATH, 0, resolve); err != nil {
		return nowhere, "", err
	}
	above, err := g.PathOf(p.dir)
	target, linkErr := sys.Readlink(p.dir, last)
	switch p.path = path.Join(above, last); {
	case err != nil:
	case trimmed != untrusted && !p.isDots():
		err = unix.EISDIR
	case linkErr == nil && follow && resolve&unix.RESOLVE_NO_SYMLINKS == 0 && !errors.Is(lookup, unix.EXDEV) && !sys.Within(above, "/proc"):
		p.close()
		if path.IsAbs(target) {
			return nowhere, target, nil
		}
		return nowhere, folders + target, nil
	case !errors.Is(lookup, unix.ENOENT):
		err = lookup
	}
	p, err = p.orClose(err)
	return p, "", err
}

// withFolder adds the folder and name to a place found by its object. It refuses the
// guard's own entries in /proc, which the caller would take for its own.
func (g *Guard) withFolder(p place, err error) (place, error) {
	if err == nil && g.isOwnProcEntry(p.path) {
		return p.orClose(unix.EACCES)
	}
	if err == nil && p.path != "" {
		if dir, err := sys.Pin(g.root, path.Dir(p.path)); err == nil {
			p.dir, p.name = dir, path.Base(p.path)
		}
	}
	return p, err
}
