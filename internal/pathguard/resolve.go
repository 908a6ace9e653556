package pathguard

import (
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
	"supervisor/internal/tokenfile"
)

// maxLinks is the kernel's own limit for one path.
const maxLinks = 40

// A walk resolves one path as its caller would. The kernel crosses every stretch
// that holds no link. Links are followed here, because /proc/self would mean the
// guard's process to the kernel, and because a link's own name can be a secret's.
type walk struct {
	g      *Guard
	caller *Caller
	op     Op
	at     folder
	links  int
	// secretLink is the refusal earned by passing through a link with a secret's
	// name. It does not apply if the walk ends at a folder.
	secretLink *Refusal
	linkFormat tokenfile.Format
}

func (g *Guard) startWalk(c *Caller, op Op, name Name) (w walk, err error) {
	w = walk{g: g, caller: c, op: op, at: noFolder}
	switch {
	case name.Untrusted == "":
		err = unix.ENOENT
	case !path.IsAbs(name.Untrusted):
		w.at, err = g.baseFolder(c, name.Dir)
	}
	return w, err
}

// findParent resolves all but the last name, which it does not look up.
func (g *Guard) findParent(c *Caller, op Op, name Name) (place, error) {
	w, err := g.startWalk(c, op, name)
	if err != nil {
		return nowhere, err
	}
	p, err := w.toParent(name.Untrusted)
	return p.orClose(err)
}

// findEntry is findParent with a look at the name, for an operation on the name itself.
func (g *Guard) findEntry(c *Caller, op Op, name Name) (place, error) {
	p, err := g.findParent(c, op, name)
	if err == nil {
		err = p.peek()
	}
	return p.orClose(err)
}

// findObject resolves a path and pins what it leads to, which need not exist.
// With op Create, a path that ends in a slash fails as it does for open.
func (g *Guard) findObject(c *Caller, op Op, name Name, follow bool) (place, error) {
	w, err := g.startWalk(c, op, name)
	if err != nil {
		return nowhere, err
	}
	p, err := w.toObject(name.Untrusted, follow)
	p.linkFormat = w.linkFormat
	if err == nil && w.secretLink != nil && p.kind() != Dir && (p.exists() || op != Read) &&
		!g.Rules().opens(SecretWall, op, p.path, File) {
		if op == Read && p.kind() == File && p.dir >= 0 && g.Rules().standInName(w.secretLink.Path) != nil {
			p.secretLink = w.secretLink
		} else {
			err = w.secretLink
		}
	}
	return p.orClose(err)
}

func (w *walk) toObject(untrusted string, follow bool) (place, error) {
	for slash := false; ; {
		p, err := w.toParent(untrusted)
		if err == nil && p.slash && w.op == Create && !p.isDots() {
			err = unix.EISDIR
		} else if err == nil {
			err = p.pin()
		}
		slash = slash || p.slash
		p.slash = slash
		if err != nil || p.kind() != Symlink || (!follow && !slash) {
			return p, err
		}
		if v := w.g.Rules().Judge(Read, p.path, File); v.Rule == RuleSecret && w.secretLink == nil {
			w.secretLink = v.refusal(w.op, p.path)
		} else if v.Effect == Filter {
			w.linkFormat = v.format
		}
		w.at = folder{fd: p.dir, path: path.Dir(p.path), kept: p.dirKept}
		p.dir = -1
		p.close()
		target, jumped, err := w.readLink(p.name, p.stat.Dev)
		if err == nil && jumped < 0 {
			untrusted = target
			continue
		}
		w.at.close()
		if err != nil {
			return p, err
		}
		held, err := w.g.placeOf(jumped)
		held.slash = slash
		if owner, ok := procOwner(p.path); ok && path.Base(path.Dir(p.path)) == "fd" {
			held.holder, _ = strconv.Atoi(owner) // the kernel wrote both numbers
			held.heldFD, _ = strconv.Atoi(p.name)
		}
		return held, err
	}
}

// toParent walks to the folder of the last name, and hands that folder to the place.
func (w *walk) toParent(untrusted string) (place, error) {
	trimmed := strings.TrimRight(untrusted, "/")
	folders, name := path.Split(trimmed)
	p := place{dir: -1, object: -1, name: name, slash: trimmed != untrusted}
	if trimmed == "" {
		folders, p.name = "/", "."
	}
	err := w.enter(folders, p.name)
	above := ""
	if err == nil {
		above, err = w.path()
	}
	p.dir, p.dirKept, p.path = w.at.fd, w.at.kept, path.Join(above, p.name)
	p.strays = strings.HasPrefix(path.Clean(folders), "..") && w.g.isAboveATop(above)
	w.at = noFolder
	return p, err
}

func (g *Guard) isAboveATop(folder string) bool {
	return slices.ContainsFunc(g.Rules().spec.Tops, func(top string) bool { return path.Dir(top) == folder })
}

// path returns the real path of the walk's folder.
func (w *walk) path() (string, error) {
	if w.at.path != "" {
		return w.at.path, nil
	}
	found, err := w.g.PathOf(w.at.fd)
	if err == nil && !path.IsAbs(found) {
		err = unix.ENOTDIR
	}
	return found, err
}

// descend moves through folders, and fails with ELOOP if they hold a link. Where
// ".." leads depends on renames that can happen meanwhile, so the path is not
// derived from it.
func (w *walk) descend(folders string) error {
	fd, err := sys.Open(w.at.fd, folders, unix.O_PATH|unix.O_DIRECTORY, 0, unix.RESOLVE_NO_SYMLINKS)
	if err != nil {
		return err
	}
	next := folder{fd: fd}
	switch {
	case strings.Contains(folders, ".."):
	case path.IsAbs(folders):
		next.path = path.Clean(folders)
	case w.at.path != "":
		next.path = path.Join(w.at.path, folders)
	}
	w.at.close()
	w.at = next
	return nil
}

// enter walks through folders. last, the name that follows them, serves messages only.
func (w *walk) enter(folders, last string) error {
	for folders != "" {
		err := w.descend(folders)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, unix.ENOENT):
			return w.absent(folders + "/" + last)
		case !errors.Is(err, unix.ELOOP):
			return err
		}
		if folders, err = w.crossLink(folders); err != nil {
			return err
		}
	}
	return nil
}

// crossLink walks up to the first link in folders and returns what is left to walk.
func (w *walk) crossLink(folders string) (string, error) {
	if path.IsAbs(folders) {
		w.at.close()
		w.at = folder{fd: w.g.root, path: "/", kept: true}
	}
	for {
		name, rest, _ := strings.Cut(strings.TrimLeft(folders, "/"), "/")
		folders = strings.TrimLeft(rest, "/")
		if name == "" {
			return "", nil
		}
		if err := w.descend(name); err == nil {
			continue
		} else if !errors.Is(err, unix.ELOOP) {
			return "", err
		}
		var st unix.Stat_t
		if err := unix.Fstat(w.at.fd, &st); err != nil {
			return "", err
		}
		target, jumped, err := w.readLink(name, st.Dev)
		if jumped >= 0 {
			w.at.close()
			w.at, target = folder{fd: jumped}, "."
		}
		return target + "/" + folders, err
	}
}

// readLink reads the link name in the walk's folder, which is on device. A link
// to a process's descriptor or directory has no text: it yields a handle instead.
func (w *walk) readLink(name string, device uint64) (target string, jumped int, err error) {
	if w.links++; w.links > maxLinks {
		return "", -1, unix.ELOOP
	}
	if device == w.g.procDevice {
		return w.readProcLink(name)
	}
	target, err = sys.Readlink(w.at.fd, name)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT) {
		return name, -1, nil // it was replaced just now, so look again
	}
	return target, -1, err
}

func (w *walk) readProcLink(name string) (target string, jumped int, err error) {
	above, err := w.path()
	if err != nil {
		return "", -1, err
	}
	if _, ofProcess := procOwner(above); ofProcess {
		if w.g.isOwnProcEntry(above) || !w.g.mayInspect(w.caller, above) {
			return "", -1, unix.EACCES
		}
		jumped, err = sys.Open(w.at.fd, name, unix.O_PATH, 0, 0)
		if err != nil {
			jumped = -1
		}
		return "", jumped, err
	}
	if name != "self" && name != "thread-self" {
		target, err = sys.Readlink(w.at.fd, name)
		return target, -1, err
	}
	pid, err := w.caller.Process()
	if target = strconv.Itoa(pid); name == "thread-self" {
		target += "/task/" + strconv.Itoa(w.caller.id())
	}
	return target, -1, err
}

func (w *walk) absent(rest string) error {
	if !path.IsAbs(rest) {
		above, err := w.path()
		if err != nil {
			return unix.ENOENT
		}
		rest = above + "/" + rest
	}
	return w.g.absent(w.op, path.Clean(rest))
}
