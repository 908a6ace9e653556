package plan

import (
	"fmt"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
)

const loanOrigin = "a grant or an allowlist"

// Remount is a change to the mounts of a running jail. Each mount is ReadOnly or Writable.
type Remount struct {
	// Alter gives mounts that are there another kind.
	Remove, Alter, Add []Mount
	// Links replace those that are there. One with no target is only removed.
	Links []Link
	// Private are the folders in which commands may write.
	Private []string
}

// Steps counts the mounts, each of which gets a result: in the order of the fields.
func (r *Remount) Steps() int { return len(r.Remove) + len(r.Alter) + len(r.Add) }

// NewRemount returns a change that does nothing yet.
func (p *Plan) NewRemount() *Remount {
	change := new(Remount)
	for _, area := range p.Rules.Areas {
		if area.Zone == pathguard.Private {
			change.Private = append(change.Private, area.Path)
		}
	}
	return change
}

// HostRules returns the rules for a guard on the host. It reaches only what an opening
// names, and nothing that the jail has itself or that belongs to the kernel.
func (p *Plan) HostRules() pathguard.Spec {
	spec := p.Rules
	spec.Folder, spec.Copies = "", nil
	spec.Areas = []pathguard.Area{LentArea("/"), {Path: pathguard.Withdrawn}, {Path: "/proc"}, {Path: "/sys"}, {Path: "/dev"}}
	for _, root := range p.roots {
		spec.Areas = append(spec.Areas, pathguard.Area{Path: root})
	}
	return spec
}

// IsSealed reports whether a real path decides the policy of later jails. No question opens one for writing.
func (p *Plan) IsSealed(resolved string) bool { return isWithin(resolved, p.sealed) }

func isWithin(resolved string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return sys.Within(resolved, folder) })
}

// Identity returns the user that the jail runs as, and whether that is another than the supervisor's.
func (p *Plan) Identity() (as Identity, isOther bool) {
	return p.workspace.Identity, p.workspace.Identity.UID != p.host.UID
}

// LentArea returns the area of a mount that joins the jail.
func LentArea(resolved string) pathguard.Area {
	return pathguard.Area{Path: resolved, Zone: pathguard.Root, Origin: loanOrigin, Lent: true, Late: true}
}

// Loan returns the anchors for a real path that is to join the jail: those that --add-dir
// would bring, with the same refusals. It is not safe for concurrent use.
func (p *Plan) Loan(resolved string) (pathguard.Loan, error) {
	s := newSurvey(&Host{Env: p.host.Env, UID: p.host.UID, GID: p.host.GID}, p.workspace, p.policy)
	route, err := s.host.follow(resolved)
	route.IsDir = route.IsDir || err != nil // what is missing may become one
	if len(route.Links) > 0 {
		return pathguard.Loan{}, fmt.Errorf("%s now leads through the link %s", resolved, route.Links[0].Path)
	}
	lent := root{Route: route, origin: "cannot open " + resolved}
	s.workspace.roots = append(s.workspace.roots, lent)
	s.findHome()
	s.mark(pathguard.Hidden, s.policy.Hidden, "")
	known := len(s.anchors)
	if err := s.addRoot(lent, false); err != nil {
		return pathguard.Loan{}, err
	}
	return pathguard.Loan{Anchors: s.anchors[known:], Tops: s.tops}, nil
}

// RecordLoan notes that a jail can write in a folder, so that later ones distrust its links.
func (p *Plan) RecordLoan(folder string) { p.workspace.history.record([]string{folder}, "", nil) }

// MountPoints returns where to mount so that the jail sees a real path. Mounting over
// what the jail has of its own would hide that, so such a folder gives its entries instead.
func (p *Plan) MountPoints(resolved string) (points []string) {
	switch at := slices.IndexFunc(p.Mounts, func(m Mount) bool { return m.Path == resolved }); {
	case at >= 0 && p.Mounts[at].Kind != ReadOnly, slices.ContainsFunc(p.Files, func(f File) bool { return f.Path == resolved }):
		return nil
	case !p.HoldsOwn(resolved):
		return []string{resolved}
	}
	_ = sys.EachEntry(unix.AT_FDCWD, resolved, func(name string, kind uint8) bool { // what cannot be listed stays out
		if kind == unix.DT_DIR || kind == unix.DT_REG {
			points = append(points, p.MountPoints(path.Join(resolved, name))...)
		}
		return true
	})
	return points
}

// HoldsOwn reports whether a mount at a real path would hide something that the jail
// can write, or that the host does not have.
func (p *Plan) HoldsOwn(resolved string) bool {
	return slices.ContainsFunc(p.Files, func(f File) bool { return sys.Within(f.Path, resolved) }) ||
		slices.ContainsFunc(p.Mounts, func(m Mount) bool { return sys.Within(m.Path, resolved) && (m.Kind != ReadOnly || m.Path != resolved) })
}
