// Package grants opens a running jail's walls as far as a person has said, and
// works out what to ask for when a wall refuses. It runs on the host.
//
// Invariant: a mount gives nothing by itself. The guard lets a call use one only
// with an opening, and each opening comes from a grant or from the user's allowlist.
package grants

import (
	"slices"
	"sync"

	"supervisor/internal/jail"
	"supervisor/internal/jail/plan"
	"supervisor/internal/pathguard"
	"supervisor/internal/pathrule"
	"supervisor/internal/policy"
)

// Keeper holds the grants of one jail in force. It is safe for concurrent use.
type Keeper struct {
	jail     *jail.Jail
	plan     *plan.Plan
	standing func() []policy.Grant
	// own judges as the jail does before any loan; host as a guard on the host does.
	own, host func() *pathguard.Rules
	listed    []pathguard.Opening // by the shell's allowlist

	mu     sync.Mutex
	held   map[*[]pathguard.Opening]bool // for one call each
	mounts mounts
	links  map[plan.Link]bool // the host's, on the way to what was refused; true once made
	onHost *onHost
}

// New returns the keeper of a jail. standing gives the grants that hold for every call.
func New(j *jail.Jail, p *plan.Plan, standing func() []policy.Grant) *Keeper {
	k := &Keeper{
		jail: j, plan: p, standing: standing, listed: listed(p),
		own:  sync.OnceValue(func() *pathguard.Rules { return pathguard.NewRules(p.Rules) }),
		host: sync.OnceValue(func() *pathguard.Rules { return pathguard.NewRules(p.HostRules()) }),
		held: map[*[]pathguard.Opening]bool{}, links: map[plan.Link]bool{},
	}
	if j != nil { // explain has none
		j.OnErrands(k.runErrand)
	}
	return k
}

func listed(p *plan.Plan) []pathguard.Opening {
	if i := slices.IndexFunc(p.Rules.Tools, func(t pathguard.ToolRules) bool { return t.Name == plan.Shell }); i >= 0 {
		return p.Rules.Tools[i].Open
	}
	return nil
}

// AreSaved reports whether the policy itself opens a path to the shell.
func AreSaved(p *plan.Plan) bool {
	return len(listed(p)) > 0 || len(Openings(p, plan.Shell, p.Calls.Grants)) > 0
}

// Openings returns what the grants open for one tool.
func Openings(p *plan.Plan, tool string, grants []policy.Grant) (openings []pathguard.Opening) {
	for _, g := range grants {
		if g.Tool != tool || !g.IsPath() {
			continue
		}
		o := pathguard.Opening{Paths: pathrule.Rule{Kind: pathrule.Exact, Text: g.Target}, Walls: pathguard.EveryWall}
		if g.IsFolder() {
			o.Paths.Kind, o.Walls = pathrule.Recursive, pathguard.OutsideWall
		}
		o.Write = g.Writes() && !p.ReadOnly && !p.IsSealed(g.Target)
		openings = append(openings, o)
	}
	return openings
}

// Standing returns what is open to every command.
func (k *Keeper) Standing() []pathguard.Opening { return Openings(k.plan, plan.Shell, k.standing()) }

// granted returns what is open to any command, besides the allowlist. The mutex is held.
func (k *Keeper) granted() []pathguard.Opening {
	openings := k.Standing()
	for once := range k.held {
		openings = append(openings, *once...)
	}
	return openings
}

// Hold makes the jail ready for a command that has what is standing and these openings.
// It says, once each, what could not be opened. The caller releases them when the command has ended,
// which takes them from its jobs too.
func (k *Keeper) Hold(call uint64, once []pathguard.Opening) (release func(), problems []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(once) == 0 {
		return func() {}, k.remount()
	}
	k.held[&once] = true
	return func() {
		k.jail.Revoke(call, once)
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(k.held, &once)
		k.remount()
	}, k.remount()
}

// Withdraw takes from running commands those of the openings that no longer stand. It
// is also for after a start, since a grant can be revoked while a command gets it.
func (k *Keeper) Withdraw(openings []pathguard.Opening) {
	if len(openings) == 0 {
		return
	}
	standing := k.Standing()
	gone := slices.DeleteFunc(slices.Clone(openings), func(o pathguard.Opening) bool { return slices.Contains(standing, o) })
	if len(gone) > 0 {
		k.jail.Revoke(0, gone)
		k.mu.Lock()
		defer k.mu.Unlock()
		k.remount()
	}
}
