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

// Reach covers the roots, what the policy makes writable, and what has changed in the roots of earlier jails.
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

// holds asks about the folders above too, since renaming one changes no time beneath it.
func (r Reach) holds(resolved string) bool {
	for at := resolved; path.IsAbs(at) && at != "/"; at = path.Dir(at) {
		if _, ok := r.workspace.writableAround(at); ok {
			return true
		}
	}
	return slices.ContainsFunc(r.opened, func(opened string) bool { return sys.Within(resolved, opened) })
}
