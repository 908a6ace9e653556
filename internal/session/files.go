package session

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"supervisor/internal/approval"
	"supervisor/internal/grants"
	"supervisor/internal/jail/wire"
	"supervisor/internal/pathguard"
	"supervisor/internal/permit"
	"supervisor/internal/sys"
)

var (
	errSlow      = errors.New("the call took more than a minute; try again with a narrower path, pattern or range")
	errUnsettled = errors.New("the path keeps leading elsewhere; try again with its real path")
)

// fileCall is a call of a file tool on its way through the gate.
type fileCall struct {
	*Call
	in   *instance
	tool *wire.Tool
	wire.Locate
}

// place is where a file tool would act.
type place struct {
	path   string // real
	onHost bool
	// refused is the wall in the way, if there is one.
	refused *pathguard.Refusal
}

// File runs a file tool, if the rules or a person let it. Its errors are sentences for a model.
// A refused call has had no effect, so after a yes it is simply made again.
func (c *Call) File(ctx context.Context, tool *wire.Tool) (*wire.ToolResult, error) {
	in, err := c.session.live(ctx)
	if err != nil {
		return nil, err
	}
	f := &fileCall{Call: c, in: in, tool: tool, Locate: tool.Target()}
	f.Path = in.absolute(f.Path)
	// Most calls are allowed wherever they lead, and lead into the workspace. The guard enforces the denylist.
	if f.looksInside() && !c.session.gate.rules.NeedsTarget(c.tool, c.grants()) {
		result, err := f.run(ctx, tool, place{})
		if failure, ok := errors.AsType[*wire.ToolFailure](err); !ok || failure.Refusal == nil {
			return result, f.word(ctx, err)
		}
	}
	at, err := f.permit(ctx)
	if err != nil {
		return nil, err
	}
	// What was judged and shown is what is used.
	if at.path != path.Clean(in.absolute(tool.Target().Path)) || at.onHost {
		tool.SetPath(at.path + f.Path[len(strings.TrimRight(f.Path, "/")):])
	}
	c.onHost = at.onHost
	result, err := f.run(ctx, tool, at)
	return result, f.word(ctx, err)
}

func (f *fileCall) looksInside() bool {
	return !strings.Contains(f.Path, "/..") && slices.ContainsFunc(f.session.Roots(), func(root string) bool { return sys.Within(f.Path, root) })
}

func (f *fileCall) mode() pathguard.Mode {
	return pathguard.Mode{Tool: f.Call.tool, Restraint: pathguard.RestrainNone, Openings: grants.Openings(f.in.plan, f.Call.tool, f.grants())}
}

func (f *fileCall) run(ctx context.Context, tool *wire.Tool, at place) (*wire.ToolResult, error) {
	limited, cancel := context.WithTimeoutCause(ctx, time.Minute, errSlow)
	defer cancel()
	var result *wire.ToolResult
	var err error
	if tool.Mode = f.mode(); at.onHost {
		result, err = f.in.keeper.RunOnHost(limited, tool, at.path)
	} else {
		result, err = f.in.NewCall().Tool(limited, tool)
	}
	if _, ran := errors.AsType[*wire.ToolFailure](err); ran && ctx.Err() == nil && limited.Err() != nil {
		return nil, &wire.ToolFailure{Message: errSlow.Error()}
	}
	return result, err
}

// permit returns the place at which the call may act.
func (f *fileCall) permit(ctx context.Context) (place, error) {
	const rounds = 6 // each grant can change where the path leads
	g := &f.session.gate
	for range rounds {
		at, err := f.locate(ctx)
		if err != nil {
			return at, f.word(ctx, err)
		}
		key := func() string { return keyOf(f.Call.tool, at.path, f.target.Arguments()) }
		if g.desk.HasOnce() && f.takeOnce(key()) {
			continue
		}
		scratch := !at.onHost && at.refused == nil && f.in.refusals.advisor.Rules.Judge(f.Op, at.path, pathguard.File).Area().Temporary
		d := g.rules.File(f.Call.tool, permit.Target{Path: at.path, Scratch: scratch}, f.grants())
		if d.Verdict == permit.Deny || d.Verdict == permit.Allow && at.refused == nil {
			return at, f.decided(d)
		}
		q := f.question(key(), at.path+"\n"+f.tool.Change())
		if at.refused == nil {
			var writes []string
			if f.Op != pathguard.Read {
				writes = []string{at.path}
			}
			return at, f.approve(ctx, d, q, writes)
		}
		need, ok := f.in.keeper.Need(f.Call.tool, at.refused)
		if !ok || slices.Contains(f.grants(), need.Grant) {
			return at, f.refusedBy(at.refused, askTheUser)
		}
		q.Needs = []approval.Need{need}
		if answer, said := f.ask(ctx, q); answer == approval.No {
			return at, f.refusedBy(at.refused, said)
		}
		f.takeOnce(q.Key)
	}
	return place{}, errUnsettled
}

// locate follows the path in the jail, and from where that ends on the host.
func (f *fileCall) locate(ctx context.Context) (place, error) {
	advisor, keeper := f.in.refusals.advisor, f.in.keeper
	at, err := f.look(ctx, place{path: f.Path})
	if err != nil {
		return at, err
	}
	r := at.refused
	if r != nil && (!advisor.IsReal(r) || r.Absent && !f.MustExist && advisor.Rules.IsExpected(r)) {
		r, at.refused = nil, nil // the tool says what is missing, or makes it in a private folder
	}
	if r != nil && r.Rule != pathguard.RuleOutside && r.Rule != pathguard.RuleReadOnly {
		return at, nil
	}
	meant := at.path
	if r != nil {
		meant = advisor.Rules.HostPath(at.path)
	}
	route, _ := pathguard.NewResolver().Follow(meant) // a write can make what is missing
	switch {
	case r == nil && !keeper.Claims(f.mode(), f.Op, route.Real):
		return at, nil
	case keeper.IsOutside(route.Real, f.Op != pathguard.Read):
		onHost, err := f.look(ctx, place{path: route.Real, onHost: true})
		if wall := onHost.refused; wall != nil && wall.Rule == pathguard.RuleOutside && r != nil && r.Rule == pathguard.RuleReadOnly {
			onHost.refused = r
		} else if wall != nil && !advisor.IsReal(wall) {
			onHost.refused = nil
		}
		return onHost, err
	case route.Real != at.path: // a link outside leads back in
		f.Path = route.Real
		return f.look(ctx, place{path: f.Path})
	}
	return at, nil
}

func (f *fileCall) look(ctx context.Context, at place) (place, error) {
	found, err := f.run(ctx, &wire.Tool{Locate: &wire.Locate{Op: f.Op, Path: at.path, MustExist: f.MustExist}}, at)
	if err == nil && found.Location == nil {
		err = errors.New("the jail's init sent no location")
	}
	if err != nil {
		return at, err
	}
	return place{path: found.Location.Path, onHost: at.onHost, refused: found.Location.Refused}, nil
}

// word turns the error of a tool into what the model is told.
func (f *fileCall) word(ctx context.Context, err error) error {
	failure, ran := errors.AsType[*wire.ToolFailure](err)
	switch {
	case err == nil:
		return nil
	case !ran:
		return f.lost(err)
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case failure.Refusal == nil:
		return failure
	case !f.in.refusals.advisor.IsReal(failure.Refusal):
		return fmt.Errorf("%s: no such file or directory; check the path, or look for the file with glob", failure.Refusal.Path)
	}
	return f.refusedBy(failure.Refusal, askTheUser)
}

func (f *fileCall) refusedBy(wall *pathguard.Refusal, next string) error {
	f.outcome = Refused
	f.session.journal.Refusal(f.id, wall, false)
	return errors.New(f.in.refusals.advisor.Describe(wall) + ". " + next)
}
