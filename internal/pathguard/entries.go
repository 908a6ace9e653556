package pathguard

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// makeEntry judges a new entry of the given type and, if it may exist, calls
// create. excuse, unless nil, may overrule a refusal.
func (g *Guard) makeEntry(c *Caller, name Name, fileType uint32, excuse func(Verdict, *place) bool, create func(*place) error) error {
	p, err := g.findEntry(c, Create, name)
	if fileType == unix.S_IFDIR && g.isMissingPrivateParent(err) {
		return unix.ENOENT
	} else if err != nil {
		return err
	}
	defer p.close()
	// "mkdir -p" relies on hearing this of a folder that it could not have made.
	if p.exists() {
		return unix.EEXIST
	}
	v := g.judge(Create, p.as(fileType))
	if v.Effect != Allow && v.Effect != Filter && (excuse == nil || !excuse(v, &p)) {
		return g.refuse(c, v, Create, p.path)
	}
	return g.touchedFile(g.makeIn(c, &p, func() error { return create(&p) }), Made, p.path, kindOf(fileType))
}

// makeIn calls create, which makes the entry at p.
func (g *Guard) makeIn(c *Caller, p *place, create func() error) error {
	return g.despiteMode(c, func() error { return g.making(p, create) }, p.dir)
}

// isMissingPrivateParent is no refusal for a new folder: programs make their
// folders in home and /tmp from the bottom up, and then carry on.
func (g *Guard) isMissingPrivateParent(err error) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Absent &&
		(g.Rules().Judge(Create, refusal.Path, Dir).Zone() == Private || g.spec.SharesHost() && sys.Within(refusal.Path, g.spec.Home))
}

// Mkdir makes a folder.
func (g *Guard) Mkdir(c *Caller, name Name, mode uint32) error {
	return g.makeEntry(c, name, unix.S_IFDIR, nil, func(p *place) error {
		return g.makeNew(c, p, mode, func(mode uint32) error { return unix.Mkdirat(p.dir, p.entry(), mode) })
	})
}

// Mknod makes a FIFO, a socket or an empty file.
func (g *Guard) Mknod(c *Caller, name Name, mode uint32) error {
	switch mode & unix.S_IFMT {
	case unix.S_IFCHR, unix.S_IFBLK, unix.S_IFDIR:
		return unix.EPERM
	}
	return g.makeEntry(c, name, mode&unix.S_IFMT, nil, func(p *place) error {
		if g.isSetID(mode, kindOf(mode)) {
			return &Refusal{Op: Create, Path: p.path, Rule: RuleSetuid}
		}
		return g.makeNew(c, p, mode, func(mode uint32) error { return unix.Mknodat(p.dir, p.entry(), mode, 0) })
	})
}

// Symlink makes a symbolic link. Its target grants nothing: it is judged at each use.
func (g *Guard) Symlink(c *Caller, target string, name Name) error {
	if target == "" {
		return unix.ENOENT
	}
	excuse := func(v Verdict, p *place) bool {
		// Git tests for links by making one. A link to a neighbour stays under the same rules.
		toNeighbour := !strings.Contains(target, "/") && target != ".." && target != "."
		return (v.Rule == RuleGitPointer && v.at.git == gitPlace{inModules: true} && toNeighbour) ||
			g.linksInstructions(v, p.path, target) || g.mayCheckOut(c, v, p)
	}
	return g.makeEntry(c, name, unix.S_IFLNK, excuse, func(p *place) error {
		return unix.Symlinkat(target, p.dir, p.entry())
	})
}

// MayBind says whether a socket could be made at name just now.
func (g *Guard) MayBind(c *Caller, name Name) error {
	return g.makeEntry(c, name, unix.S_IFSOCK, nil, func(*place) error { return nil })
}

// Unlink removes a name: a folder's with unix.AT_REMOVEDIR, and any other's without.
func (g *Guard) Unlink(c *Caller, name Name, flags int) error {
	if flags&^unix.AT_REMOVEDIR != 0 {
		return unix.EINVAL
	}
	p, err := g.findEntry(c, Delete, name)
	if err != nil {
		return err
	}
	defer p.close()
	if p.isDots() {
		return unix.Unlinkat(p.dir, p.entry(), flags)
	} else if !p.exists() {
		return g.absent(Delete, p.path)
	}
	// The flag decides what kind can go, whatever takes the name meanwhile.
	judged, mismatch := &p, error(nil)
	if isDir := p.kind() == Dir; isDir && flags == 0 {
		judged, mismatch = p.as(unix.S_IFREG), unix.EISDIR
	} else if !isDir && flags != 0 {
		judged, mismatch = p.as(unix.S_IFDIR), unix.ENOTDIR
	}
	switch v := g.keepReal(c, g.judge(Delete, judged), &p); {
	case v.Effect == Allow && mismatch == nil && g.wouldLoseTokens(c, &p):
		return g.refuse(c, v.with(Deny, RuleTokenFile, ""), Delete, p.path)
	case v.Effect == Allow || (mismatch == nil && g.mayDeleteTracked(c, v, &p)):
		err := g.despiteMode(c, func() error { return unix.Unlinkat(p.dir, p.entry(), flags) }, p.dir)
		return g.touchedFile(err, Removed, p.path, p.kind())
	case mismatch != nil:
		return mismatch
	default:
		return g.refuse(c, v, Delete, p.path)
	}
}

func (g *Guard) mayDeleteTracked(c *Caller, v Verdict, p *place) bool {
	if !v.onlySecret || p.pin() != nil || p.object < 0 {
		return false
	}
	_, ok := g.trackedContent(c, p)
	return ok
}

// wouldLoseTokens reports whether git is about to replace a tracked file whose tokens it was
// not shown, as "git stash" does. It would have no way to bring them back.
func (g *Guard) wouldLoseTokens(c *Caller, p *place) bool {
	if pattern, _ := g.Rules().tokenFile(fold(p.name)); pattern == nil || !g.isHostGit(c) || p.pin() != nil {
		return false
	}
	if hid, _ := g.holdsTokens(p); !hid { // a file that git could not read, it has not saved either
		return false
	}
	_, unchanged := g.trackedContent(c, p)
	return !unchanged && len(g.indexedBlobs(p.path)) > 0
}

// Link gives a file a second name, with the flags of linkat.
func (g *Guard) Link(c *Caller, from, to Name, flags int) error {
	if flags&^(unix.AT_SYMLINK_FOLLOW|unix.AT_EMPTY_PATH) != 0 {
		return unix.EINVAL
	}
	source, err := g.findByFlags(c, Link, from, flags&unix.AT_SYMLINK_FOLLOW != 0, flags)
	if err != nil {
		return err
	}
	defer source.close()
	return g.makeEntry(c, to, source.stat.Mode&unix.S_IFMT, nil, func(p *place) error {
		if source.path == "" || g.crossesMounts(source.path, p.path) {
			return unix.EXDEV
		}
		v, target := g.judge(Link, &source), g.Rules().Judge(Create, p.path, source.kind())
		switch {
		case v.Rule == RuleReadOnly || v.Rule == RuleImage || target.Effect == Filter || target.isExcepted:
			return unix.EXDEV
		case v.Effect != Allow && source.kind() != Dir:
			return g.refuse(c, v, Link, source.path)
		}
		return linkObject(source.object, p.dir, p.entry())
	})
}

// findByFlags is findExisting, except that an empty path with unix.AT_EMPTY_PATH
// means the descriptor itself.
func (g *Guard) findByFlags(c *Caller, op Op, name Name, follow bool, flags int) (place, error) {
	if name.Untrusted != "" || flags&unix.AT_EMPTY_PATH == 0 {
		return g.findExisting(c, op, name, follow)
	}
	object, err := g.pinDescriptor(c, name.Dir)
	if err != nil {
		return nowhere, err
	}
	return g.placeOf(object)
}
