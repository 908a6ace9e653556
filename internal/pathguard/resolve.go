package pathguard

import (
	"errors"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// maxLinks is the kernel's own limit for one path.
const maxLinks = 40

// A walk resolves one path as its caller would. The kernel crosses every stretch
// that holds no link. Links are followed here, because /proc/self would mean the
// guard's process to the kernel, and because a link's own name can be a secret's.
type walk struct {
	g      *Guard
	caller Caller
	op     Op
	dir    int // owned
	links  int
	// secretLink is the refusal earned by passing through a link with a secret's
	// name. It does not apply if the walk ends at a folder.
	secretLink *Refusal
}

func (g *Guard) startWalk(c Caller, op Op, name Name) (w walk, err error) {
	w = walk{g: g, caller: c, op: op, dir: -1}
	switch {
	case name.Untrusted == "":
		err = unix.ENOENT
	case !path.IsAbs(name.Untrusted):
		w.dir, err = g.pinDescriptor(c, name.Dir)
	}
	return w, err
}

// findEntry resolves all but the last name, for an operation on that name.
func (g *Guard) findEntry(c Caller, op Op, name Name) (place, error) {
	w, err := g.startWalk(c, op, name)
	if err != nil {
		return place{dir: -1, object: -1}, err
	}
	p, err := w.toParent(name.Untrusted)
	if err == nil {
		err = p.peek()
	}
	if err != nil {
		p.close()
	}
	return p, err
}

// findObject resolves a path and pins what it leads to, which need not exist.
func (g *Guard) findObject(c Caller, op Op, name Name, follow bool) (place, error) {
	w, err := g.startWalk(c, op, name)
	if err != nil {
		return place{dir: -1, object: -1}, err
	}
	p, err := w.toObject(name.Untrusted, follow)
	if err == nil && w.secretLink != nil && p.kind() != Dir && (p.exists() || op != Read) {
		err = w.secretLink
	}
	if err != nil {
		p.close()
	}
	return p, err
}

func (w *walk) toObject(untrusted string, follow bool) (place, error) {
	for slash := false; ; {
		p, err := w.toParent(untrusted)
		if err == nil {
			err = p.pin()
		}
		slash = slash || p.slash
		p.slash = slash
		if err != nil || p.kind() != Symlink || (!follow && !slash) {
			return p, err
		}
		if v := w.g.Rules().Judge(Read, p.path, File); v.Rule == RuleSecret && w.secretLink == nil {
			w.secretLink = v.refusal(w.op, p.path)
		}
		w.dir, p.dir = p.dir, -1
		p.close()
		target, jumped, err := w.readLink(p.name, p.stat.Dev)
		if err == nil && jumped < 0 {
			untrusted = target
			continue
		}
		w.moveTo(-1)
		if err != nil {
			return p, err
		}
		held, err := w.g.placeOf(jumped)
		held.slash = slash
		if owner, ok := procOwner(p.path); ok && path.Base(path.Dir(p.path)) == "fd" {
			holder, _ := strconv.Atoi(owner) // the kernel wrote both numbers
			held.holder = Caller(holder)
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
	p.dir, w.dir = w.dir, -1
	if err != nil {
		return p, err
	}
	folder, err := w.g.PathOf(p.dir)
	if err == nil && !path.IsAbs(folder) {
		err = unix.ENOTDIR
	}
	p.path = path.Join(folder, p.name)
	return p, err
}

func (w *walk) moveTo(dir int) {
	if w.dir >= 0 {
		unix.Close(w.dir)
	}
	w.dir = dir
}

// enter walks through folders. last, the name that follows them, serves messages only.
func (w *walk) enter(folders, last string) error {
	for folders != "" {
		next, err := w.openFolder(folders)
		switch {
		case err == nil:
			w.moveTo(next)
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

func (w *walk) openFolder(folders string) (int, error) {
	return sys.Open(w.dir, folders, unix.O_PATH|unix.O_DIRECTORY, 0, unix.RESOLVE_NO_SYMLINKS)
}

// crossLink walks up to the first link in folders and returns what is left to walk.
func (w *walk) crossLink(folders string) (string, error) {
	if path.IsAbs(folders) {
		root, err := w.openFolder("/")
		if err != nil {
			return "", err
		}
		w.moveTo(root)
	}
	for {
		name, rest, _ := strings.Cut(strings.TrimLeft(folders, "/"), "/")
		folders = strings.TrimLeft(rest, "/")
		if name == "" {
			return "", nil
		}
		next, err := w.openFolder(name)
		if err == nil {
			w.moveTo(next)
			continue
		} else if !errors.Is(err, unix.ELOOP) {
			return "", err
		}
		var st unix.Stat_t
		if err := unix.Fstat(w.dir, &st); err != nil {
			return "", err
		}
		target, jumped, err := w.readLink(name, st.Dev)
		if jumped >= 0 {
			w.moveTo(jumped)
			target = "."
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
	target, err = sys.Readlink(w.dir, name)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOENT) {
		return name, -1, nil // it was replaced just now, so look again
	}
	return target, -1, err
}

func (w *walk) readProcLink(name string) (target string, jumped int, err error) {
	folder, err := w.g.PathOf(w.dir)
	if err != nil {
		return "", -1, err
	}
	if _, ofProcess := procOwner(folder); ofProcess {
		if w.g.isOwnProcEntry(folder) {
			return "", -1, unix.EACCES
		}
		jumped, err = sys.Open(w.dir, name, unix.O_PATH, 0, 0)
		if err != nil {
			jumped = -1
		}
		return "", jumped, err
	}
	if name != "self" && name != "thread-self" {
		target, err = sys.Readlink(w.dir, name)
		return target, -1, err
	}
	pid, err := w.g.ProcessOf(w.caller)
	if target = strconv.Itoa(pid); name == "thread-self" {
		target += "/task/" + strconv.Itoa(int(w.caller))
	}
	return target, -1, err
}

func (w *walk) absent(rest string) error {
	if !path.IsAbs(rest) {
		folder, err := w.g.PathOf(w.dir)
		if err != nil {
			return unix.ENOENT
		}
		rest = folder + "/" + rest
	}
	return w.g.Rules().Absent(w.op, path.Clean(rest))
}

// findRestricted is findObject under the RESOLVE_ flags of openat2. The caller
// relies on those for its own safety, so the kernel applies them.
func (g *Guard) findRestricted(c Caller, name Name, follow bool, resolve uint64) (place, error) {
	none := place{dir: -1, object: -1}
	base, err := g.pinDescriptor(c, name.Dir)
	if err != nil && (!path.IsAbs(name.Untrusted) || resolve&unix.RESOLVE_IN_ROOT != 0) {
		return none, err
	} else if err == nil {
		defer unix.Close(base)
	}
	flags := unix.O_PATH
	if !follow {
		flags |= unix.O_NOFOLLOW
	}
	resolve |= unix.RESOLVE_NO_MAGICLINKS
	object, err := sys.Open(base, name.Untrusted, flags, 0, resolve)
	if err == nil {
		return g.withFolder(g.placeOf(object))
	}
	folders, last := path.Split(name.Untrusted)
	if !errors.Is(err, unix.ENOENT) || last == "" {
		return none, err
	}
	p := place{object: -1, name: last}
	if p.dir, err = sys.Open(base, folders+".", unix.O_PATH, 0, resolve); err != nil {
		return none, err
	}
	folder, err := g.PathOf(p.dir)
	if p.path = path.Join(folder, last); err != nil {
		p.close()
	}
	return p, err
}

// withFolder adds the folder and name to a place found by its object.
func (g *Guard) withFolder(p place, err error) (place, error) {
	if err == nil && p.path != "" {
		if dir, err := sys.Pin(g.root, path.Dir(p.path)); err == nil {
			p.dir, p.name = dir, path.Base(p.path)
		}
	}
	return p, err
}
