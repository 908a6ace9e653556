package pathguard

import (
	"path"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// modeRules are the jail's rules in one mode, for as long as those are still base.
type modeRules struct{ base, in *Rules }

// In returns the guard as it is for one call. owns, unless it is nil, tells that call's
// processes from those of others, whose memory and descriptors are closed to it.
func (g *Guard) In(m Mode, owns func(pid int) bool) *Guard {
	view := &Guard{shared: g.shared, mode: &m, owns: owns}
	if m.Restraint == RestrainMarked {
		m := m
		m.Restraint = RestrainAll
		view.marked = g.In(m, owns)
	}
	return view
}

// For returns the guard that judges one thread of the call.
func (g *Guard) For(thread int) *Guard {
	var limit unix.Rlimit
	if g.marked != nil && (unix.Prlimit(thread, unix.RLIMIT_LOCKS, nil, &limit) != nil || limit.Max == 0) {
		return g.marked
	}
	return g
}

// Rules returns the rules in force.
func (g *Guard) Rules() *Rules {
	base := g.rules.Load()
	if g.mode == nil {
		return base
	}
	known := g.known.Load()
	if known == nil || known.base != base {
		known = &modeRules{base, base.In(*g.mode)}
		g.known.Store(known)
	}
	return known.in
}

// mayInspect reports whether the caller may use the memory and descriptors of the process
// that a path in /proc describes. The kernel would let the guard, and with them a
// call would have all that another was granted.
func (g *Guard) mayInspect(c *Caller, entry string) bool {
	owner, ofProcess := procOwner(entry)
	if !ofProcess || g.owns == nil {
		return true
	}
	pid, _ := strconv.Atoi(owner) // the kernel wrote it
	own, err := c.Process()
	return (err == nil && own == pid) || g.owns(pid)
}

// Loan is the rules for a part of the host that joins a running jail.
type Loan struct {
	Areas   []Area
	Anchors []Anchor
	Tops    []string
}

// Lend adds the rules for the rest of the jail's life. A lent area is of use only
// with an opening, and anchors only take away, so this alone grants nothing.
//
// Invariant: the rules come before the mount, and no rename that was judged without
// them is still to happen. So the mount cannot be carried to where no rule applies.
func (g *Guard) Lend(loan Loan) {
	g.renaming.Lock()
	defer g.renaming.Unlock()
	g.extend(func(spec *Spec) {
		for _, area := range loan.Areas {
			if !g.spec.SharesHost() {
				spec.Areas = with(spec.Areas, g.closedAbove(area.Path)...)
			}
			spec.Areas = with(spec.Areas, area)
			g.linkIntoHome(area.Path)
		}
		spec.Anchors, spec.Tops = with(spec.Anchors, loan.Anchors...), with(spec.Tops, loan.Tops...)
	})
}

// closedAbove closes the first folder that a mount at lent will add to a private folder:
// what is written beside the mount would vanish with the jail. Folders in which
// programs are expected to keep their state, such as ~/.config, stay open.
func (g *Guard) closedAbove(lent string) []Area {
	var closed []Area
	for above := path.Dir(lent); above != "/" && unix.Access(above, unix.F_OK) != nil; above = path.Dir(above) {
		isExpected := slices.ContainsFunc(g.spec.Anchors, func(a Anchor) bool { return a.Mark == Expected && sys.Within(a.Path, above) })
		if at, _ := g.Rules().locate(above); at.area.Zone == Private && !isExpected {
			closed = []Area{{Path: above, Late: true}}
		}
	}
	return closed
}

// lendsBeside reports whether the folder of a path holds a lent area.
func (r *Rules) lendsBeside(absolute string) bool {
	return slices.ContainsFunc(r.spec.Areas, func(a Area) bool { return a.Lent && sys.Within(a.Path, path.Dir(absolute)) })
}

// with returns list and those of more that it lacks. It leaves list's memory alone.
func with[T comparable](list []T, more ...T) []T {
	list = slices.Clip(list)
	for _, each := range more {
		if !slices.Contains(list, each) {
			list = append(list, each)
		}
	}
	return list
}
