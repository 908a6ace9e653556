package plan

import (
	"path"
	"slices"
	"strings"

	"supervisor/internal/pathrule"
	"supervisor/internal/policy"
	"supervisor/internal/sys"
)

// Reach is what jails can write or could have written, for those who run or trust a file on the host.
type Reach struct {
	host      *Host
	workspace *Workspace
	// opened are the real paths that the policy makes writable.
	opened []string
	// listed are the paths on the allowlists of the writers.
	listed pathrule.List
}

// writers are the tools that can change a file.
var writers = [...]string{Shell, "write_file", "edit"}

// Reach covers the roots of this jail and of earlier ones, and what the policy makes writable.
func (w *Workspace) Reach(host *Host, pol *policy.Policy) Reach {
	r, s := Reach{host: host, workspace: w}, survey{host: host, workspace: *w, home: host.home()}
	for _, entry := range pol.Writable {
		if at, ok := s.expand(entry.Value); ok {
			r.opened = append(r.opened, host.Real(at.onHost))
		}
	}
	for _, grant := range pol.Calls.Grants {
		if grant.Writes() {
			r.opened = append(r.opened, grant.Target)
		}
	}
	for _, tool := range writers {
		for _, entry := range s.withRealPaths(pol.Calls.Tools[tool].Allowlist, tool, true) {
			if !holdsPath(tool, entry) {
				continue
			}
			if rule, err := pathrule.Allowing(entry.Value, entry.Origin); err == nil {
				r.listed = append(r.listed, rule)
			}
		}
	}
	return r
}

// EarlierReach covers the roots of the jails that have run or are running, for a command that starts none where it is.
func EarlierReach(host *Host) Reach {
	return Reach{host: host, workspace: &Workspace{history: newHistory(host, "/", Identity{host.UID, host.GID})}}
}

// SearchPath returns the folders of a PATH in which no jail decides what the programs are.
func (r Reach) SearchPath(search string, programs ...string) []string {
	return slices.DeleteFunc(strings.Split(search, ":"), func(folder string) bool {
		return !path.IsAbs(folder) || r.Covers(folder) ||
			slices.ContainsFunc(programs, func(program string) bool { return r.Covers(folder + "/" + program) })
	})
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
	return r.workspace.RootAbove(resolved+"/.") != "" || r.lists(resolved) ||
		slices.ContainsFunc(r.opened, func(opened string) bool { return sys.Within(resolved, opened) })
}

// lists reports whether an allowlist opens the path, a folder on the way to it, or whatever lies in it.
func (r Reach) lists(resolved string) bool {
	for at := path.Join(resolved, "any"); len(r.listed) > 0 && at != path.Dir(at); at = path.Dir(at) {
		if r.listed.Match(at) != nil {
			return true
		}
	}
	return false
}
