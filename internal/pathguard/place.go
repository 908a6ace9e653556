package pathguard

import (
	"errors"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
	"supervisor/internal/tokenfile"
)

// A place is the end of a resolved path: one name in a pinned folder, and the
// object that had that name.
type place struct {
	dir     int    // -1 when the object was reached by descriptor, not by name
	dirKept bool   // dir belongs to the caller's memory, and stays open
	name    string // may be "." or ".."
	path    string // real and absolute; empty for an object in no folder, such as a pipe
	object  int    // -1 when absent, or when only stat was taken
	stat    unix.Stat_t
	slash   bool // the caller's path ended in a slash
	// strays marks a path that climbs from a root to a neighbour of that root. If that is
	// in a private folder, what "mv notes .." put there would vanish with the jail.
	strays bool
	// linkFormat is that of a link with the name of a token file, if one led here.
	linkFormat tokenfile.Format
	// secretLink is set if a read came through a link with the name of a secret file that has a stand-in.
	secretLink *Refusal

	// holder and heldFD say whose descriptor led here, when one in /proc did.
	holder int
	heldFD int
	// isUnlinked says that path is a name which the object no longer has.
	isUnlinked bool
}

var nowhere = place{dir: -1, object: -1}

func (p *place) exists() bool { return p.stat.Mode != 0 }

func (p *place) kind() Kind { return kindOf(p.stat.Mode) }

// isDots reports a name that no entry can have. Every call that makes or removes
// an entry fails on it, each with an error of its own.
func (p *place) isDots() bool { return p.name == "." || p.name == ".." }

// entry is the name to give the kernel, so that it reports a misplaced slash itself.
func (p *place) entry() string {
	if p.slash {
		return p.name + "/"
	}
	return p.name
}

func (p *place) close() {
	if p.dirKept {
		p.dir = -1
	}
	for _, fd := range [...]*int{&p.dir, &p.object} {
		if *fd >= 0 {
			unix.Close(*fd)
			*fd = -1
		}
	}
}

// orClose returns the place, or closes it if there is an error.
func (p *place) orClose(err error) (place, error) {
	if err != nil {
		p.close()
	}
	return *p, err
}

// as returns a stand-in for judging an object of the given type under p's name.
func (p *place) as(fileType uint32) *place {
	return &place{dir: -1, object: -1, path: p.path, strays: p.strays, stat: unix.Stat_t{Mode: fileType}}
}

// kindOf takes an absent object for a file.
func kindOf(mode uint32) Kind {
	switch mode & unix.S_IFMT {
	case 0, unix.S_IFREG:
		return File
	case unix.S_IFDIR:
		return Dir
	case unix.S_IFLNK:
		return Symlink
	}
	return Special
}

// pin pins the object at p, which need not exist.
func (p *place) pin() error {
	fd, err := sys.Open(p.dir, p.name, unix.O_PATH|unix.O_NOFOLLOW, 0, 0)
	if errors.Is(err, unix.ENOENT) {
		return nil
	} else if err != nil {
		return err
	}
	p.object = fd
	return unix.Fstat(fd, &p.stat)
}

// peek is pin for an operation on the name, which needs no handle on the object.
func (p *place) peek() error {
	if err := unix.Fstatat(p.dir, p.name, &p.stat, unix.AT_SYMLINK_NOFOLLOW); !errors.Is(err, unix.ENOENT) {
		return err
	}
	return nil
}

// reopen opens the pinned object itself, whatever has its name by now.
func (g *Guard) reopen(object, flags int) (int, error) {
	return sys.Open(g.ownFDs, strconv.Itoa(object), flags&^(creationFlags|unix.O_NOFOLLOW), 0, 0)
}

const deletedSuffix = " (deleted)"

// placeOf describes an object by a handle on it, which the place takes over.
func (g *Guard) placeOf(object int) (place, error) {
	p := place{dir: -1, object: object}
	err := unix.Fstat(object, &p.stat)
	if err == nil {
		p.path, err = g.PathOf(object)
	}
	if err != nil {
		p.close()
		return p, err
	}
	// A file keeps its rules after the host has deleted or replaced it.
	if former, ok := strings.CutSuffix(p.path, deletedSuffix); ok {
		var st unix.Stat_t
		if unix.Lstat(p.path, &st) != nil || idOf(&st) != idOf(&p.stat) {
			p.path, p.isUnlinked = former, true
			if strings.HasPrefix(former, "/memfd:") {
				p.path = ""
			}
		}
	}
	if !path.IsAbs(p.path) {
		p.path = ""
	}
	return p, nil
}

// PathOf returns the real absolute path of an open folder or file.
func (g *Guard) PathOf(fd int) (string, error) {
	found, err := sys.Readlink(g.ownFDs, strconv.Itoa(fd))
	if errors.Is(err, unix.ENAMETOOLONG) {
		return g.climb(fd)
	}
	return found, err
}

// maxClimb bounds the levels of a folder beyond PATH_MAX, each of which costs a listing.
const maxClimb = 2048

// climb names a folder whose path is too long for the kernel to print.
func (g *Guard) climb(dir int) (string, error) {
	below := ""
	for level := range maxClimb {
		var st unix.Stat_t
		statErr := unix.Fstat(dir, &st)
		parent, err := sys.Open(dir, "..", unix.O_PATH, 0, 0)
		if level > 0 {
			unix.Close(dir)
		}
		if err != nil {
			return "", unix.ENAMETOOLONG
		}
		dir = parent
		name := nameIn(parent, idOf(&st))
		if statErr != nil || name == "" {
			break
		}
		below = "/" + name + below
		if above, err := sys.Readlink(g.ownFDs, strconv.Itoa(parent)); err == nil {
			unix.Close(parent)
			return above + below, nil
		}
	}
	unix.Close(dir)
	return "", unix.ENAMETOOLONG
}

// nameIn returns the name of a folder in its parent, or nothing.
func nameIn(parent int, folder fileID) (found string) {
	_ = sys.EachEntry(parent, ".", func(name string, _ uint8) bool { // an unreadable parent gives no name
		var st unix.Stat_t
		if unix.Fstatat(parent, name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil && idOf(&st) == folder {
			found = strings.Clone(name)
		}
		return found == ""
	})
	return found
}

type fileID struct{ device, inode uint64 }

func idOf(st *unix.Stat_t) fileID { return fileID{st.Dev, st.Ino} }
