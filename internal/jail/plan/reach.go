package plan

import (
	"path"
	"slices"

	"supervisor/internal/policy"
	"supervisor/internal/sys"
)

// Reach is what jails can write or could have written, for those who run or trust a file on the host.
type Reach struct {
	host      *Host
	workspace *Workspace
	// opened are the real paths that the policy makes writable.
	opened []string
}

// Reach covers the roots of this jail and of earlier ones, and what the policy makes writable.
func (w *Workspace) Reach(host *Host, pol *policy.Policy) Reach {
	r, s := Reach{host: host, workspace: w}, survey{host: host, home: host.home()}
	for _, entry := range pol.Writable {
		if at, ok := s.expand(entry.Value); ok {
			r.opened = append(r.opened, host.Real(at.onHost))
		}
	}
	for _, grant := range pol.Calls.Grants {
		if grant.Kind == policy.GrantWrite || grant.Kind == policy.GrantWriteFolder {
			r.opened = append(r.opened, grant.Target)
		}
	}
	return r
}

// Covers reports whether a jail could decide what is at the path.
func (r Reach) Covers(absolute string) bool {
	return r.Redirects(absolute) || r.holds(r.host.Real(absolute))
}

// Redirects reports whether a jail could decide where the path leads.
func (r Reach) Redirects(absolute string) bool {
	route, _ := r.host.follow(absolute) // the part that resolves is enough
	for _, link := range route.Links {
		if r.holds(link.Path) {
			return true
		}
	}
	return false
}

// CoversPolicy is Covers for a policy file. The user's config in its usual place is protected in
// every jail, with what it links to, so there only a home folder that a jail chose counts.
func (r Reach) CoversPolicy(absolute string) bool {
	if home := r.host.home(); absolute == path.Join(home, policy.UserConfigPath) {
		return r.Covers(home)
	}
	return r.Covers(absolute)
}

// holds takes the path for a folder, so that a root itself counts.
func (r Reach) holds(resolved string) bool {
	return r.workspace.RootAbove(resolved+"/.") != "" ||
		slices.ContainsFunc(r.opened, func(opened string) bool { return sys.Within(resolved, opened) })
}
