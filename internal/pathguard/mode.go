package pathguard

import (
	"slices"

	"supervisor/internal/pathrule"
	"supervisor/internal/sys"
)

// Restraint says which of a call's processes may change nothing but temporary folders.
type Restraint uint8

// The restraints.
const (
	RestrainAll Restraint = iota
	// RestrainMarked holds for a process that has run MarkCommand, and for all that it starts.
	RestrainMarked
	RestrainNone
)

// MarkCommand is how bash marks itself. It lowers a hard limit that Linux no longer
// uses, which is inherited and takes a capability to raise.
const MarkCommand = "ulimit -x 0"

// Walls is a set of the walls that a person can open.
type Walls uint8

// The walls that can be opened. Hidden paths and git's control files are not among them.
const (
	OutsideWall Walls = 1 << iota
	SecretWall
	ProtectedWall

	EveryWall = OutsideWall | SecretWall | ProtectedWall
)

// Opening lets the paths that match through some walls.
type Opening struct {
	Paths pathrule.Rule
	Walls Walls
	Write bool // as well as read
}

// ToolRules are the path lists of one tool's config.
type ToolRules struct {
	Name string
	Open []Opening
	// Closed beats every opening. Secret adds to the secret files.
	Closed, Secret pathrule.List
}

// Mode is what sets one call apart from the others in its jail. The zero value is the narrowest.
type Mode struct {
	// Tool selects one of Spec.Tools.
	Tool      string
	Restraint Restraint
	// Openings are those that a person has granted.
	Openings []Opening
}

// mode is a Mode with its tool looked up. The zero value changes no verdict.
type mode struct {
	tool       ToolRules
	granted    []Opening
	restrained bool
}

// In returns the rules for the processes of a call that bear no mark.
func (r *Rules) In(m Mode) *Rules {
	in := *r
	in.mode = mode{granted: m.Openings, restrained: m.Restraint == RestrainAll}
	if i := slices.IndexFunc(r.spec.Tools, func(t ToolRules) bool { return t.Name == m.Tool }); i >= 0 {
		in.mode.tool = r.spec.Tools[i]
	}
	return &in
}

// Opening returns one that lets op through the wall at a path, or nil.
func (r *Rules) Opening(wall Walls, op Op, path string, kind Kind) *Opening {
	// A second name, or a link in its place, would outlast the opening.
	if wall != OutsideWall && (op == Link || op == Move || (op == Create && kind == Symlink)) {
		return nil
	}
	for _, list := range [...][]Opening{r.mode.granted, r.mode.tool.Open} {
		for i := range list {
			o := &list[i]
			if o.Walls&wall == 0 || (op != Read && !o.Write) {
				continue
			}
			if (pathrule.List{o.Paths}).Match(path) != nil || (op == Create && kind == Dir && sys.Within(o.Paths.Base(), path)) {
				return o
			}
		}
	}
	return nil
}

func (r *Rules) opens(wall Walls, op Op, path string, kind Kind) bool {
	return r.Opening(wall, op, path, kind) != nil
}

var outsideArea = &Area{Path: "/"}

// areaFor returns the area that a path lies in for this mode. To a call that may not use
// it, a lent area is what was there before, but never a private folder: the host's files are there now.
func (r *Rules) areaFor(at *position, op Op, path string, kind Kind) *Area {
	switch {
	case at.area.Shared && r.made != nil && !r.made.admits(op, at.area, path):
		return outsideArea
	case at.area.Lent && r.made != nil && op == Read && (at.own.Zone == System || at.own.Zone == ReadOnly):
		return at.own // no errand is needed
	case !at.area.Lent || r.opens(OutsideWall, op, path, kind):
		return at.area
	case at.own.Zone == System || at.own.Zone == ReadOnly:
		return at.own
	}
	return outsideArea
}

// restrains reports whether the mode keeps op from a place that the jail may otherwise change.
func (m *mode) restrains(op Op, area *Area) bool {
	return m.restrained && op != Read && op != Connect &&
		(area.Zone == Root || area.Zone == Cache || (area.Zone == Private && !area.Temporary))
}
