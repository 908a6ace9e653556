package grants

import (
	"context"
	"slices"

	"supervisor/internal/filetools"
	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/pathguard"
	"supervisor/internal/pathrule"
	"supervisor/internal/sys"
)

// onHost runs a file tool on a path outside the jail. Nothing is mounted for it, so the
// path opens for that tool only, and no command learns as much as a name.
//
// Invariant: its guard reaches only what the call's openings name, judged on handles as in the jail.
type onHost struct {
	guard *pathguard.Guard
	tools *filetools.Tools
	lent  map[string]bool
}

// Claims reports whether an opening gives a tool the host's file at a real path. In a
// private folder that takes an opening inside it: one for all of /tmp means the jail's.
func (k *Keeper) Claims(mode pathguard.Mode, op pathguard.Op, resolved string) bool {
	if !k.IsOutside(resolved, op != pathguard.Read) {
		return false
	}
	o := k.host().In(mode).Opening(pathguard.OutsideWall, op, resolved, pathguard.File)
	area := k.own().Judge(op, resolved, pathguard.File).Area()
	return o != nil && (area.Zone != pathguard.Private || (o.Paths.Base() != area.Path && sys.Within(o.Paths.Base(), area.Path)))
}

// RunOnHost runs a file tool whose path is real and outside the jail.
func (k *Keeper) RunOnHost(ctx context.Context, tool *wire.Tool, resolved string) (*wire.ToolResult, error) {
	h, err := k.prepareHost(tool, resolved)
	if err != nil {
		return nil, &wire.ToolFailure{Message: err.Error()}
	}
	defer h.guard.DropReplaced()
	defer k.passTouches(h.guard)
	result, _ := tool.Run(ctx, h.guard, h.tools) // a model's tools return no descriptor
	if result.Failure != nil {
		return nil, result.Failure
	}
	return result, nil
}

// prepareHost protects the top of the opened folder as that of a root.
func (k *Keeper) prepareHost(tool *wire.Tool, resolved string) (*onHost, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	h, err := k.hostSide()
	if err != nil {
		return nil, err
	}
	o := k.host().In(tool.Mode).Opening(pathguard.OutsideWall, pathguard.Read, resolved, pathguard.File)
	if o == nil || o.Paths.Kind == pathrule.Exact || o.Paths.Base() == "" {
		return h, nil
	}
	if tool.Write != nil || tool.Edit != nil {
		k.plan.RecordLoan(o.Paths.Base())
	}
	if h.lent[o.Paths.Base()] {
		return h, nil
	}
	// A folder that could be no root, such as home, has the policy's own anchors.
	if loan, err := k.plan.Loan(o.Paths.Base()); err == nil {
		h.guard.Lend(loan)
	}
	h.lent[o.Paths.Base()] = true
	return h, nil
}

// Precondition: the mutex is held.
func (k *Keeper) hostSide() (*onHost, error) {
	if k.onHost == nil {
		guard, err := pathguard.New(k.plan.HostRules(), k.jail.Announce)
		if err != nil {
			return nil, err
		}
		guard.WatchTouches(func() { k.passTouches(guard) })
		if as, isOther := k.plan.Identity(); isOther {
			guard.ActAs(as.UID, as.GID)
		}
		k.onHost = &onHost{guard: guard, tools: filetools.New(pathguard.Own{Guard: guard}, k.plan.Home), lent: map[string]bool{}}
	}
	return k.onHost, nil
}

func (k *Keeper) passTouches(guard *pathguard.Guard) { k.jail.Touched(guard.TakeTouches()) }

// runErrand makes a command's call on a lent path. Init's word alone opens nothing: only the
// openings count that the keeper holds too.
func (k *Keeper) runErrand(e *pathguard.Errand) (int, error) {
	k.mu.Lock()
	h, err := k.hostSide()
	granted := k.granted()
	k.mu.Unlock()
	if err != nil {
		return -1, err
	}
	e.As.Tool = plan.Shell
	e.As.Openings = slices.DeleteFunc(e.As.Openings, func(o pathguard.Opening) bool { return !slices.Contains(granted, o) })
	defer k.passTouches(h.guard)
	return h.guard.Run(e)
}
