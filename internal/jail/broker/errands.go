package broker

import (
	"errors"

	"supervisor/internal/jail/filter"
	"supervisor/internal/pathguard"
)

// perform makes the call. On a shared host, a refusal may only mean that it takes another way.
func (c *call) perform(op filter.Op) (result, error) {
	const names = 2
	for detours := 0; ; detours++ {
		done, err := handlers[op](c)
		switch refusal, refused := errors.AsType[*pathguard.Refusal](err); {
		case refused && refusal.Lent:
			return c.runErrand(op, refusal)
		case !refused || detours == names || !c.guard.Detour(c.caller, refusal, &c.from, &c.to):
			return done, err
		}
	}
}

// runErrand has the supervisor make a call that only init's Landlock rules stand against.
func (c *call) runErrand(op filter.Op, refusal *pathguard.Refusal) (result, error) {
	e := &pathguard.Errand{Flags: c.int(filter.Flags), Mode: c.mode()}
	switch op {
	case filter.OpOpen, filter.OpOpenHow:
		e.Task, e.Flags, e.Mode = pathguard.OpenTask, c.how.Flags, c.how.Mode
	case filter.OpTruncate:
		e.Task, e.Length = pathguard.TruncateTask, int64(c.args[filter.A])
	case filter.OpUnlink:
		e.Task = pathguard.UnlinkTask
	case filter.OpRename:
		e.Task = pathguard.RenameTask
	case filter.OpLink:
		e.Task = pathguard.LinkTask
	case filter.OpSymlink:
		e.Task, e.Other = pathguard.SymlinkTask, c.from.Untrusted
	case filter.OpMkdir:
		e.Task = pathguard.MkdirTask
	case filter.OpMknod:
		e.Task = pathguard.MknodTask
	default:
		return result{}, refusal.Unwrap()
	}
	if err := c.guard.Prepare(c.caller, e, refusal, c.from, c.to); err != nil {
		return result{}, err
	}
	fd, err := c.overseer.RunErrand(e)
	if fd < 0 {
		return result{}, err
	}
	return result{kind: give, fd: fd, closeOnExec: c.how.ClosesOnExec()}, nil
}
