package pathguard

import (
	"errors"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// Rename moves a name, with the flags of renameat2.
//
// The kernel renames whatever has the name at that moment, and another thread or
// jail may have swapped it since it was judged. So each branch below either is
// right for an object of any kind, or makes the kernel insist on the kind judged.
func (g *Guard) Rename(c *Caller, fromName, toName Name, flags uint) error {
	const known = unix.RENAME_NOREPLACE | unix.RENAME_EXCHANGE
	if flags&^known != 0 || flags == known {
		return unix.EINVAL
	}
	g.renaming.RLock()
	defer g.renaming.RUnlock()
	from, err := g.findParent(c, Move, fromName)
	if err != nil {
		return err
	}
	defer from.close()
	to, err := g.findParent(c, Create, toName)
	if err != nil {
		return err
	}
	defer to.close()

	if from.isDots() || to.isDots() || strings.HasPrefix(from.path, "/proc/") || strings.HasPrefix(to.path, "/proc/") {
		// These can only fail, and the kernel knows how.
		return unix.Renameat2(from.dir, from.entry(), to.dir, to.entry(), flags)
	}
	if err := from.peek(); err != nil {
		return err
	} else if !from.exists() {
		return g.absent(Move, from.path)
	}
	if err := to.peek(); err != nil {
		return err
	}
	g.keepFirstIndex(&to)
	folder := -1 // one that moves has its ".." written
	if from.kind() == Dir {
		if folder, err = sys.Pin(from.dir, from.name); err == nil {
			defer unix.Close(folder)
		}
	}
	if err := g.despiteMode(c, func() error { return g.renameEntry(c, &from, &to, flags) }, from.dir, to.dir, folder); err != nil {
		return err
	}
	if g.touchedByRename(&from, &to, flags == unix.RENAME_EXCHANGE); from.kind() == Dir {
		g.announceUnstaged(c, &from, &to)
	}
	return nil
}

// renameEntry is rename, with the record that an entry in a shared folder needs.
func (g *Guard) renameEntry(c *Caller, from, to *place, flags uint) error {
	switch {
	case !g.isSharedEntry(to.path) && !g.isSharedEntry(from.path):
		return g.rename(c, from, to, flags)
	case flags == unix.RENAME_EXCHANGE:
		return unix.EINVAL // as on a file system without exchanges
	case !to.exists():
		flags = unix.RENAME_NOREPLACE // the host may take the name meanwhile
	}
	return g.making(to, func() error { return g.rename(c, from, to, flags) })
}

func (g *Guard) rename(c *Caller, from, to *place, flags uint) error {
	if from.kind() == Dir || to.kind() == Dir {
		defer g.moves.Add(1)
	}
	to.strays = to.strays || g.leavesForHome(from, to)
	exchange := flags == unix.RENAME_EXCHANGE
	switch {
	case exchange && !to.exists():
		return unix.ENOENT
	case flags == unix.RENAME_NOREPLACE && to.exists():
		return unix.EEXIST
	case g.isOrdinaryRename(from, to):
		return unix.Renameat2(from.dir, from.entry(), to.dir, to.entry(), flags)
	}
	leaving, arriving, err := g.judgeMove(c, from, to)
	if err == nil && exchange {
		_, _, err = g.judgeMove(c, to, from)
	}
	switch {
	case err != nil:
		return err
	case g.crossesMounts(from.path, to.path) && (from.kind() != File || arriving.Effect == Allow):
		// A guarded file takes only the bytes, from anywhere. After EXDEV, mv would delete it first, tokens and all.
		return unix.EXDEV
	case from.kind() == Dir && mayMove(leaving.at, arriving.at) && (!exchange || mayMove(arriving.at, leaving.at)):
		// With the slashes the kernel moves nothing but folders.
		return unix.Renameat2(from.dir, from.name+"/", to.dir, to.name+"/", flags)
	case from.kind() == Dir || exchange:
		return unix.EXDEV
	case from.slash || to.slash:
		return unix.ENOTDIR
	case to.kind() == Dir:
		return unix.EISDIR
	case leaving.at.git.part == gitConfigLock:
		return g.commitLock(from, to, leaving)
	}
	return g.moveFile(c, from, to, flags)
}

// leavesForHome catches "mv notes .." where mv has opened ".." first. A temporary
// folder, which is sticky, is no place where anyone expects a file to last.
func (g *Guard) leavesForHome(from, to *place) bool {
	var st unix.Stat_t
	return g.isAboveATop(path.Dir(to.path)) && g.Rules().Judge(Move, from.path, File).Zone() == Root &&
		unix.Fstat(to.dir, &st) == nil && st.Mode&unix.S_ISVTX == 0
}

// isOrdinaryRename reports whether the rename is right for objects of any kind.
func (g *Guard) isOrdinaryRename(from, to *place) bool {
	a, b := g.judge(Move, from), g.judge(Move, to)
	if a.Effect != Allow || b.Effect != Allow || !mayMove(a.at, b.at) || to.strays {
		return false
	}
	// A link is the kind with the most rules against it.
	for _, p := range [...]*place{from, to} {
		if a.rules.Judge(Create, p.path, Symlink).Effect != Allow || a.rules.Judge(Move, p.path, File).Effect != Allow {
			return false
		}
	}
	return true
}

// judgeMove judges the object at from leaving its name, taking the name of to,
// and displacing what is there.
func (g *Guard) judgeMove(c *Caller, from, to *place) (leaving, arriving Verdict, err error) {
	leaving, arriving = g.judge(Move, from), g.judge(Create, to.as(from.stat.Mode&unix.S_IFMT))
	if g.movesInstructions(arriving, from, to) {
		arriving.Effect = Allow
	}
	displaced := Verdict{Effect: Allow}
	if to.exists() {
		displaced = g.keepReal(c, g.judge(Delete, to), to)
	}
	switch {
	case displaced.Rule == RuleStandIn:
		err = g.refuse(c, displaced, Write, to.path)
	case leaving.Effect == Deny:
		err = g.refuse(c, leaving, Move, from.path)
	case arriving.Effect == Deny:
		err = g.refuse(c, arriving, Create, to.path)
	case displaced.Effect == Deny:
		err = g.refuse(c, displaced, Write, to.path)
	case leaving.Effect == Copy:
		err = unix.EXDEV
	}
	return leaving, arriving, err
}

// moveFile moves anything but a folder, by its pinned inode.
func (g *Guard) moveFile(c *Caller, from, to *place, flags uint) error {
	if err := errors.Join(from.pin(), to.pin()); err != nil {
		return err
	}
	if from.object < 0 {
		return unix.ENOENT
	}
	leaving, arriving, err := g.judgeMove(c, from, to)
	switch {
	case err != nil:
		return err
	case from.kind() == Dir || leaving.at.git.part == gitConfigLock:
		return unix.EXDEV
	case to.exists() && idOf(&from.stat) == idOf(&to.stat):
		return nil
	}
	if leaving.Effect != Allow {
		if err := g.mayLeave(from, leaving); err != nil {
			return err
		}
	}
	keepsTokens, err := g.holdsTokens(to)
	switch {
	case err != nil:
	case keepsTokens && from.kind() != File:
		err = &Refusal{Op: Write, Path: to.path, Rule: RuleTokenFile}
	case keepsTokens || arriving.Effect == Check:
		err = g.acceptFrom(from, to)
	case g.crossesMounts(from.path, to.path):
		err = unix.EXDEV
	case arriving.isExcepted:
		err = g.copyOver(from, to)
	default:
		err = g.linkOver(from, to, flags)
	}
	if err != nil {
		return err
	}
	return unix.Unlinkat(from.dir, from.name, 0)
}

// mayLeave keeps a file with tokens under its name. One of git's own files is
// copied instead: for a moment it would have two names, one of them writable.
func (g *Guard) mayLeave(p *place, v Verdict) error {
	hid, err := g.holdsTokens(p)
	switch {
	case err != nil:
		return err
	case hid:
		return v.with(Deny, RuleTokenFile, v.Origin).refusal(Move, p.path)
	case v.Effect == Check:
		return unix.EXDEV
	}
	return nil
}

func (g *Guard) holdsTokens(p *place) (bool, error) {
	v := g.Rules().Judge(Read, p.path, p.kind())
	if v.Effect != Filter && v.Effect != Check {
		return false, nil
	}
	_, _, hid, err := g.view(p, v)
	return hid, err
}

func (g *Guard) acceptFrom(from, to *place) error {
	content, err := g.readObject(from, maxConfigSize)
	if errors.Is(err, sys.ErrTooLarge) {
		return unix.EFBIG
	} else if err != nil {
		return err
	}
	return g.accept(to, content, from.stat.Mode, false)
}

// copyOver gives the name of to a new file. The old one may have another name, through
// which it could be changed or read long after the opening has ended.
func (g *Guard) copyOver(from, to *place) error {
	content, err := g.readObject(from, maxConfigSize)
	if err != nil || from.kind() != File {
		return unix.EXDEV
	}
	return g.replace(to, replacement{mode: from.stat.Mode & 0o777, exactMode: true}, content)
}

// linkOver gives the pinned object at from the name of to, in one step. Linking
// cannot move a folder, and the jail cannot touch the staging name.
func (g *Guard) linkOver(from, to *place, flags uint) error {
	g.staging.RLock()
	defer g.staging.RUnlock()
	staged := stagingName()
	if err := linkObject(from.object, to.dir, staged); errors.Is(err, unix.EPERM) {
		return unix.EXDEV // another user's file, or a file system without links
	} else if err != nil {
		return err
	}
	err := unix.Renameat2(to.dir, staged, to.dir, to.name, flags)
	if err != nil {
		_ = unix.Unlinkat(to.dir, staged, 0) // the rename's error is the one to report
	}
	return err
}
