package pathguard

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// Task is what an errand does.
type Task uint8

// The tasks: those that Landlock guards.
const (
	NoTask Task = iota
	OpenTask
	TruncateTask
	UnlinkTask
	RenameTask
	LinkTask
	SymlinkTask
	MkdirTask
	MknodTask
	// CrossTask only says how a rename from another area to Path fails.
	CrossTask
)

// An Errand is a command's call on a lent path, in a jail that shares the host. Init's Landlock
// rules cannot grow, and never allow such a path, so the supervisor judges the call anew and makes it.
type Errand struct {
	Task Task
	// Path is real and absolute. Other is the new name, likewise, or the text of a link.
	Path, Other string
	Flags       int
	Mode        uint32
	Length      int64
	// As is the mode of the call, of which the supervisor believes only what narrows it.
	As Mode
}

// Prepare completes the errand for a call that met a refusal with Lent.
func (g *Guard) Prepare(c *Caller, e *Errand, refusal *Refusal, from, to Name) error {
	e.Path, e.As = refusal.Path, *g.mode
	mask, err := c.number("Umask", 8)
	if e.Mode &^= uint32(mask); err != nil || (e.Task != RenameTask && e.Task != LinkTask) {
		return err
	}
	source, err := g.findParent(c, Move, from)
	if e.Task == LinkTask {
		source.close()
		source, err = g.findByFlags(c, Link, from, e.Flags&unix.AT_SYMLINK_FOLLOW != 0, e.Flags)
		e.Flags = 0
	}
	if source.close(); err != nil {
		return err
	}
	target, err := g.findParent(c, Create, to)
	switch target.close(); {
	case err != nil || !g.crossesMounts(source.path, target.path):
		e.Path, e.Other = source.path, target.path
	case e.Task == LinkTask:
		return unix.EXDEV
	case g.Rules().Judge(Delete, target.path, File).isLent:
		e.Task, e.Path = CrossTask, target.path
	default:
		return g.refuseCrossing(c, to)
	}
	return err
}

// refuseCrossing fails a rename between areas that no one guard can reach. After EXDEV, mv
// deletes the file that is there and then copies, so one with tokens gets a refusal instead.
func (g *Guard) refuseCrossing(c *Caller, to Name) error {
	p, err := g.findParent(c, Create, to)
	if err != nil {
		return err
	}
	defer p.close()
	if p.pin() != nil || g.judge(Delete, &p).Effect != Allow {
		return unix.EXDEV
	}
	switch hid, err := g.holdsTokens(&p); {
	case err != nil:
		return err
	case hid:
		return &Refusal{Op: Write, Path: p.path, Rule: RuleTokenFile}
	}
	return unix.EXDEV
}

// Run makes an errand's call, with no right that the jail's user lacks. It returns a descriptor or -1.
func (g *Guard) Run(e *Errand) (int, error) {
	// A link in /proc could lead into another mount namespace, where paths mean other files.
	g = g.In(e.As, func(int) bool { return false })
	defer g.user.become()()
	restore, err := dropCapabilities()
	if err != nil {
		return -1, err
	}
	defer restore()
	g.Settle()
	name, other := Name{Dir: unix.AT_FDCWD, Untrusted: e.Path}, Name{Dir: unix.AT_FDCWD, Untrusted: e.Other}
	switch e.Task {
	case OpenTask:
		return g.Open(nil, name, How{Flags: e.Flags &^ unix.O_PATH, Mode: e.Mode})
	case TruncateTask:
		return -1, g.Truncate(nil, name, e.Length)
	case UnlinkTask:
		return -1, g.Unlink(nil, name, e.Flags)
	case RenameTask:
		return -1, g.Rename(nil, name, other, uint(e.Flags))
	case CrossTask:
		return -1, g.refuseCrossing(nil, name)
	case LinkTask:
		return -1, g.Link(nil, name, other, 0)
	case SymlinkTask:
		return -1, g.Symlink(nil, e.Other, name)
	case MkdirTask:
		return -1, g.Mkdir(nil, name, e.Mode)
	case MknodTask:
		return -1, g.Mknod(nil, name, e.Mode)
	}
	return -1, unix.EACCES
}

// dropCapabilities empties the calling thread's effective set until restore.
func dropCapabilities() (restore func(), err error) {
	runtime.LockOSThread()
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var held [2]unix.CapUserData
	if err = unix.Capget(&header, &held[0]); err == nil {
		none := held
		none[0].Effective, none[1].Effective = 0, 0
		err = unix.Capset(&header, &none[0])
	}
	if err != nil {
		runtime.UnlockOSThread()
		return nil, err
	}
	return func() {
		_ = unix.Capset(&header, &held[0]) // they are still permitted
		runtime.UnlockOSThread()
	}, nil
}
