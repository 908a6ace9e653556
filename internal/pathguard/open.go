package pathguard

import (
	"errors"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

const (
	creationFlags = unix.O_CREAT | unix.O_EXCL
	// tmpfileBit is O_TMPFILE without the O_DIRECTORY that it includes.
	tmpfileBit = unix.O_TMPFILE &^ unix.O_DIRECTORY
	// maxRetries bounds the attempts to create a name that others keep creating and deleting.
	maxRetries = 32
)

// How is the rest of an open call: valid flags, the mode of a new file, and
// openat2's RESOLVE_ flags.
type How struct {
	Flags   int
	Mode    uint32
	Resolve uint64
}

// Changes reports whether the open can alter or make a file.
func (h How) Changes() bool {
	return h.Flags&unix.O_ACCMODE != unix.O_RDONLY || h.Flags&(unix.O_CREAT|unix.O_TRUNC) != 0
}

func (h How) op() Op {
	if h.Flags&unix.O_ACCMODE != unix.O_RDONLY || h.Flags&unix.O_TRUNC != 0 {
		return Write
	}
	return Read
}

// IsExclusive reports whether the open can only make a new file.
func (h How) IsExclusive() bool { return h.Flags&creationFlags == creationFlags }

// Open opens a file for the caller. It can block, as open does on a FIFO.
func (g *Guard) Open(c *Caller, name Name, how How) (int, error) {
	if !how.Changes() && how.Resolve == 0 {
		if fd, done, err := g.openPlain(c, name, how.Flags); done {
			return fd, err
		}
	}
	if how.Flags&unix.O_CREAT != 0 && how.Flags&unix.O_DIRECTORY != 0 {
		return -1, unix.EINVAL
	}
	if how.IsExclusive() && how.Resolve == 0 {
		if fd, done, err := g.createPlain(c, name, how); done {
			return fd, err
		}
	}
	for try := 0; ; try++ {
		fd, err := g.openOnce(c, name, how)
		if !errors.Is(err, unix.EEXIST) || how.IsExclusive() || try == maxRetries {
			return fd, err
		}
	}
}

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
		p := place{path: path.Join(base.path, name.Untrusted)}
		if fd, err = g.openJudged(base.fd, name.Untrusted, &p, flags); errors.Is(err, unix.ENOENT) {
			return -1, true, g.Rules().Absent(Read, p.path)
		}
	}
	if errors.Is(err, unix.ELOOP) && base.fd < 0 && flags&(unix.O_NOFOLLOW|unix.O_DIRECTORY) == 0 {
		return g.openSystemFile(name.Untrusted, flags)
	}
	return fd, !errors.Is(err, unix.ELOOP), err
}

// openSystemFile is the short way for libraries, which are reached through links.
// The kernel follows those, and the object is judged by where it turns out to be.
func (g *Guard) openSystemFile(untrusted string, flags int) (fd int, done bool, err error) {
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
	if v := g.judge(Read, &p); v.Effect != Allow || v.Zone() != System {
		return -1, false, nil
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

func (g *Guard) openOnce(c *Caller, name Name, how How) (int, error) {
	op, follow := how.op(), how.Flags&unix.O_NOFOLLOW == 0 && !how.IsExclusive()
	creates := how.Flags&unix.O_CREAT != 0
	if creates {
		op = Create
	}
	var p place
	var err error
	if how.Resolve != 0 {
		p, err = g.findRestricted(c, op, name, follow, how.Resolve)
	} else {
		p, err = g.findObject(c, op, name, follow)
	}
	if err != nil {
		return -1, err
	}
	defer p.close()

	switch {
	case !p.exists() && creates:
		return g.create(c, &p, how)
	case !p.exists():
		return -1, g.Rules().Absent(op, p.path)
	case how.IsExclusive():
		return -1, unix.EEXIST
	case p.kind() != Dir && (p.slash || how.Flags&unix.O_DIRECTORY != 0):
		return -1, unix.ENOTDIR
	case p.kind() == Symlink:
		return -1, unix.ELOOP
	case how.Flags&tmpfileBit != 0:
		return g.createUnnamed(c, &p, how)
	case p.kind() == Dir && how.Changes():
		return -1, unix.EISDIR
	}
	fd, err := g.openExisting(c, &p, how)
	if p.holder != 0 && g.isRefusedForItsPlace(&p, err) {
		if held, ok := g.openHeld(&p, how); ok {
			return held, nil
		}
	}
	return fd, err
}

func (g *Guard) openExisting(c *Caller, p *place, how How) (int, error) {
	if p.path == "" {
		return g.reopen(p.object, how.Flags)
	}
	if p.path == "/dev/tty" {
		return g.openTerminal(c, how.Flags)
	}
	op := how.op()
	v := g.judge(op, p)
	if v.Effect != Deny && op == Write && how.Flags&unix.O_ACCMODE != unix.O_WRONLY {
		if read := g.judge(Read, p); read.Effect == Deny {
			v = read
		}
	}
	switch {
	case v.Effect == Allow:
		return g.reopen(p.object, how.Flags)
	case v.Effect == Filter || v.Effect == Check:
		return g.openFiltered(c, p, v, how)
	case v.Rule == RuleSecret && op == Read:
		if content, ok := g.trackedContent(c, p); ok {
			return g.sealedCopy(content, p.stat.Mode, how.Flags)
		}
	}
	return -1, g.refuse(c, v, op, p.path)
}

// isRefusedForItsPlace tells a wall, or a pipe of another user, from the permission
// bits of one of the jail's own files.
func (g *Guard) isRefusedForItsPlace(p *place, err error) bool {
	_, byRule := errors.AsType[*Refusal](err)
	return byRule || (errors.Is(err, unix.EACCES) && (p.path == "" || g.isHandedIn(p)))
}

// openHeld serves /dev/stdout and its kind when they lead to a file that the user
// handed in from outside. It duplicates the descriptor, so it gives nothing that
// its holder lacks.
func (g *Guard) openHeld(p *place, how How) (int, bool) {
	holder := Caller{thread: p.holder}
	defer holder.Close()
	pid, err := holder.Process()
	if err != nil {
		return -1, false
	}
	fd, err := sys.Borrow(pid, p.heldFD)
	if err != nil {
		return -1, false
	}
	var st unix.Stat_t
	held, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	access := held & unix.O_ACCMODE
	if err != nil || held&unix.O_PATH != 0 || (access != unix.O_RDWR && access != how.Flags&unix.O_ACCMODE) ||
		unix.Fstat(fd, &st) != nil || idOf(&st) != idOf(&p.stat) {
		unix.Close(fd)
		return -1, false
	}
	return fd, true
}

func (g *Guard) create(c *Caller, p *place, how How) (int, error) {
	v := g.judge(Create, p)
	switch {
	case g.isSetID(how.Mode, File):
		return -1, v.with(Deny, RuleSetuid, "").refusal(Create, p.path)
	case v.Effect == Check:
		return g.openDraft(c, p, v, how, nil)
	case v.Effect == Deny && (!how.IsExclusive() || how.Flags&unix.O_ACCMODE != unix.O_WRONLY || !g.mayCheckOut(c, v, p)):
		return -1, g.refuse(c, v, Create, p.path)
	}
	if err := c.adoptUmask(); err != nil {
		return -1, err
	}
	// O_EXCL keeps the open from reaching an object that nobody has judged.
	return sys.Open(p.dir, p.name, how.Flags|creationFlags, how.Mode, 0)
}

func (g *Guard) createUnnamed(c *Caller, folder *place, how How) (int, error) {
	inside := place{path: path.Join(folder.path, "#")}
	v := g.judge(Create, &inside)
	if g.isSetID(how.Mode, File) {
		v = v.with(Deny, RuleSetuid, "")
	}
	if v.Effect != Allow {
		return -1, v.refusal(Write, folder.path)
	}
	if err := c.adoptUmask(); err != nil {
		return -1, err
	}
	return sys.Open(folder.object, ".", how.Flags, how.Mode, 0)
}

// refuse is the error for a verdict that stops op.
func (g *Guard) refuse(c *Caller, v Verdict, op Op, path string) error {
	if v.Effect == Copy {
		return unix.EXDEV
	}
	refusal := v.refusal(op, path)
	refusal.Silent = op != Read && v.Zone() == Root && g.isHostGit(c)
	return refusal
}

// Truncate sets the length of a file.
func (g *Guard) Truncate(c *Caller, name Name, length int64) error {
	if length < 0 {
		return unix.EINVAL
	}
	p, err := g.findExisting(c, Write, name, true)
	if err != nil {
		return err
	}
	defer p.close()
	switch p.kind() {
	case Dir:
		return unix.EISDIR
	case Special, Symlink:
		return unix.EINVAL
	}
	fd, err := g.openExisting(c, &p, How{Flags: unix.O_WRONLY})
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Ftruncate(fd, length)
}

// findExisting is findObject for an operation that needs an object.
func (g *Guard) findExisting(c *Caller, op Op, name Name, follow bool) (place, error) {
	p, err := g.findObject(c, op, name, follow)
	switch {
	case err != nil:
	case !p.exists():
		err = g.Rules().Absent(op, p.path)
	case p.slash && p.kind() != Dir:
		err = unix.ENOTDIR
	}
	return p.orClose(err)
}
