package pathguard

import (
	"errors"
	"path"

	"golang.org/x/sys/unix"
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

// ClosesOnExec reports whether the caller's descriptor is to be closed by an exec.
func (h How) ClosesOnExec() bool { return h.Flags&unix.O_CLOEXEC != 0 }

// IsExclusive reports whether the open can only make a new file.
func (h How) IsExclusive() bool { return h.Flags&creationFlags == creationFlags }

// Open opens a file for the caller. It can block, as open does on a FIFO.
func (g *Guard) Open(c *Caller, name Name, how How) (int, error) {
	fd, err := g.open(c, name, how)
	if refusal, refused := errors.AsType[*Refusal](err); refused && g.spec.SharesHost() && !how.Changes() && !refusal.Lent && refusal.Rule != RuleDenylist {
		if copied, ok := g.copyOf(name); ok {
			return g.open(c, copied, how)
		}
		// Programs that look around manage without a file, but not always without the right to it.
		refusal.Absent = refusal.Absent || (refusal.Rule == RuleOutside && g.Rules().IsExpected(refusal))
	}
	return fd, err
}

func (g *Guard) open(c *Caller, name Name, how How) (int, error) {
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
		return -1, g.absent(op, p.path)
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
	if g.isForeignProcEntry(p.path) {
		return -1, unix.ENOENT // ps looks at every one
	} else if g.spec.SharesHost() && g.isOwnProcEntry(p.path) && !isPublicProcEntry(p.path) {
		return -1, unix.EACCES
	}
	if name := path.Base(p.path); (name == "mem" || name == "environ") && !g.mayInspect(c, p.path) {
		return -1, unix.EACCES
	}
	op := how.op()
	v := g.judge(op, p)
	if v.Effect != Deny && op == Write && how.Flags&unix.O_ACCMODE != unix.O_WRONLY {
		if read := g.judge(Read, p); read.Effect == Deny {
			v = read
		}
	}
	if op == Write && how.Flags&(unix.O_APPEND|unix.O_TRUNC) != unix.O_APPEND {
		v = g.keepReal(c, v, p)
	}
	switch {
	case v.Effect == Allow:
		fd, err := g.reopen(p.object, how.Flags)
		if err == nil && v.Zone() == Device && path.Base(p.path) == "ptmx" {
			g.AdoptTerminal(fd)
		}
		if op == Write {
			err = g.altered(err, p)
		}
		return fd, err
	case v.Effect == Filter || v.Effect == Check:
		fd, err := g.openFiltered(c, p, v, how)
		if op == Write && v.Effect == Filter {
			err = g.altered(err, p)
		}
		return fd, err
	case v.Rule == RuleSecret && op == Read:
		if content, ok := g.trackedContent(c, p); ok {
			return g.sealedCopy(content, p.stat.Mode, how.Flags)
		} else if g.standInFor(p, v) != nil && !g.isGit(c) {
			return g.openStandIn(p, v, how.Flags)
		}
	}
	return -1, g.refuse(c, v, op, p.path)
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
	fd, err := g.makeFile(c, p, how.Flags, how.Mode)
	if err == nil && v.Effect == Deny {
		g.watchCheckout(fd)
	}
	return fd, g.touched(err, Made, p.path)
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
	fd, err := c.openNew(folder.object, ".", how.Flags, how.Mode)
	if err == nil {
		g.claimUnnamed(fd)
	}
	return fd, err
}

// refuse is the error for a verdict that stops op.
func (g *Guard) refuse(c *Caller, v Verdict, op Op, path string) error {
	if v.Effect == Copy {
		return unix.EXDEV
	}
	refusal := v.refusal(op, path)
	refusal.Silent = op != Read && v.Rule != RuleUnasked && v.Zone() == Root && g.isHostGit(c)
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
		err = g.absent(op, p.path)
	case p.slash && p.kind() != Dir:
		err = unix.ENOTDIR
	}
	return p.orClose(err)
}
