package grants

import (
	"errors"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/approval"
	"supervisor/internal/jail/plan"
	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/refusals"
)

const (
	// ManyFiles outside, in one folder, are asked for as that folder.
	ManyFiles = 4
	// maxNeeds bounds one question. What is left out is asked when the call is made again.
	maxNeeds = 12
	maxLinks = 1024
)

// Need returns the smallest grant that would let a tool past a refusal. It reports false
// if no person may give one: hidden paths, git's control files and the policy's own stay closed.
func (k *Keeper) Need(tool string, r *pathguard.Refusal) (approval.Need, bool) {
	if r.Rule == pathguard.RuleHost || r.Rule == pathguard.RuleAddress {
		reason := strings.TrimPrefix(r.Detail+", and "+refusals.Because(r.Rule, ""), ", and ")
		return approval.Need{Grant: policy.Grant{Tool: tool, Kind: policy.GrantHost, Target: r.Path}, Reason: reason}, true
	}
	write, isOutside := r.Op != pathguard.Read, r.Rule == pathguard.RuleOutside || r.Rule == pathguard.RuleReadOnly
	switch {
	case !isOutside && r.Rule != pathguard.RuleSecret && (r.Rule != pathguard.RuleProtected || r.Origin == ""),
		r.Op == pathguard.Connect, r.Op == pathguard.Stage, r.Op == pathguard.Link, r.Op == pathguard.Move && !isOutside,
		write && k.plan.ReadOnly:
		return approval.Need{}, false
	}
	route, exists := k.follow(r)
	if kind := route.Mode & unix.S_IFMT; exists && kind != unix.S_IFREG && kind != unix.S_IFDIR && kind != unix.S_IFLNK {
		return approval.Need{}, false
	}
	grant := policy.Grant{Tool: tool, Kind: policy.GrantRead, Target: route.Real}
	if write {
		grant.Kind = policy.GrantWrite
	}
	reason := refusals.Because(r.Rule, r.Origin)
	if isOutside {
		if !k.IsOutside(route.Real, write) || k.deniesOutside(tool) {
			return approval.Need{}, false
		}
		// A command changes a name through the folder that holds it.
		changesName := tool == plan.Shell && write && (!exists || r.Op == pathguard.Delete || r.Op == pathguard.Move)
		switch {
		case changesName:
			grant = grant.ForFolder(path.Dir(route.Real))
		case route.IsDir:
			grant = grant.ForFolder(route.Real)
		}
	}
	kind := pathguard.File
	if route.IsDir {
		kind = pathguard.Dir
	}
	inner := k.judgeOnHost(tool, grant.ForFolder(route.Real), r.Op, route.Real, kind)
	switch {
	case write && k.plan.IsSealed(route.Real), isClosedToUser(grant.Target, write), grant.IsFolder() && !k.MayOpen(tool, grant.Target):
		return approval.Need{}, false
	case !isOutside || inner.Effect != pathguard.Deny:
	case inner.Rule != pathguard.RuleSecret && inner.Rule != pathguard.RuleProtected:
		return approval.Need{}, false
	case !grant.IsFolder():
		reason += ", and " + refusals.Because(inner.Rule, inner.Origin)
	}
	if r.Rule == pathguard.RuleSecret || (inner.Rule == pathguard.RuleSecret && !grant.IsFolder()) {
		reason += "; the agent, or code that it edits, can reveal every real value in it"
	}
	isGuarded := !isOutside || (inner.Effect == pathguard.Deny && !grant.IsFolder())
	isPlain := r.Rule == pathguard.RuleOutside && inner.Effect != pathguard.Deny
	return approval.Need{Grant: grant, Reason: reason, OnlyOutside: isPlain, Guarded: isGuarded}, true
}

// follow resolves a refused path on the host, and remembers the links that the jail lacks.
func (k *Keeper) follow(r *pathguard.Refusal) (route pathguard.Route, exists bool) {
	resolver := pathguard.NewResolver()
	route, err := resolver.Follow(r.Path)
	if r.Op == pathguard.Delete || r.Op == pathguard.Move { // these act on a link itself
		above, _ := resolver.Follow(path.Dir(r.Path))
		route.Real, route.Links = path.Join(above.Real, path.Base(r.Path)), above.Links
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, link := range route.Links {
		target, _ := resolver.Follow(link.Path)
		alias := plan.Link{Path: link.Path, Target: target.Real}
		if _, known := k.links[alias]; !known && len(k.links) < maxLinks && k.IsOutside(link.Path, false) {
			k.links[alias] = false
		}
	}
	return route, err == nil
}

func (k *Keeper) deniesOutside(tool string) bool {
	if table, named := k.plan.Calls.Tools[tool]; named {
		return table.DenyOutside.Origin != ""
	}
	return k.plan.Calls.DenyOutside.Origin != ""
}

func (k *Keeper) judgeOnHost(tool string, g policy.Grant, op pathguard.Op, resolved string, kind pathguard.Kind) pathguard.Verdict {
	mode := pathguard.Mode{Tool: tool, Restraint: pathguard.RestrainNone, Openings: Openings(k.plan, tool, []policy.Grant{g})}
	return k.host().In(mode).Judge(op, resolved, kind)
}

// MayOpen reports whether a whole folder may be asked for: one that --add-dir would
// take, and that holds nothing of the jail's own.
func (k *Keeper) MayOpen(tool, folder string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	_, err := k.plan.Loan(folder)
	return err == nil && (!k.plan.HoldsOwn(folder) || (tool != plan.Shell && !k.isPrivateFolder(folder)))
}

func (k *Keeper) isPrivateFolder(resolved string) bool {
	return slices.ContainsFunc(k.plan.Rules.Areas, func(a pathguard.Area) bool { return a.Zone == pathguard.Private && a.Path == resolved })
}

// isClosedToUser spares a question whose yes could not help.
func isClosedToUser(resolved string, write bool) bool {
	access := uint32(unix.R_OK)
	if write {
		access = unix.W_OK
	}
	err := unix.Access(resolved, access)
	return errors.Is(err, unix.EACCES) || errors.Is(err, unix.EROFS)
}

// Needs makes one short list of all that the shell was refused.
func (k *Keeper) Needs(refused []*pathguard.Refusal) (needs []approval.Need) {
	for _, r := range refused {
		if need, ok := k.Need(plan.Shell, r); ok {
			needs = withNeed(needs, need)
		}
	}
	needs = gather(needs, func(folder string) bool { return k.MayOpen(plan.Shell, folder) })
	return needs[:min(len(needs), maxNeeds)]
}

// withNeed keeps no need that another's grant meets.
func withNeed(needs []approval.Need, need approval.Need) []approval.Need {
	if slices.ContainsFunc(needs, func(have approval.Need) bool { return need.IsMetBy(have.Grant) }) {
		return needs
	}
	return append(slices.DeleteFunc(needs, func(have approval.Need) bool { return have.IsMetBy(need.Grant) }), need)
}

// gather replaces many files by their folder. While the list is still too long, it goes up from there.
func gather(needs []approval.Need, mayOpen func(folder string) bool) []approval.Need {
	for level, changed := 0, true; changed && (level == 0 || len(needs) > maxNeeds); level++ {
		counts := map[policy.Grant]int{}
		changed = false
		for _, need := range slices.Clone(needs) {
			if !need.OnlyOutside {
				continue
			}
			folder := need.Grant.ForFolder(path.Dir(need.Grant.Target))
			if counts[folder]++; counts[folder] == ManyFiles && mayOpen(folder.Target) {
				needs, changed = withNeed(needs, approval.Need{Grant: folder, Reason: need.Reason, OnlyOutside: true}), true
			}
		}
	}
	return needs
}
