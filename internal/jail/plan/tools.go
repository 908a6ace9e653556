package plan

import (
	"maps"
	"path"
	"slices"
	"strings"

	"supervisor/internal/pathguard"
	"supervisor/internal/pathrule"
	"supervisor/internal/policy"
)

// Shell is the tool whose lists hold commands. Its paths and grants also serve "run".
const Shell = "bash"

// addTools turns the paths on each tool's lists into rules for the guard.
func (s *survey) addTools() {
	s.calls = s.policy.Calls
	s.calls.Tools = maps.Clone(s.calls.Tools)
	for _, name := range slices.Sorted(maps.Keys(s.calls.Tools)) {
		tool, rules := s.calls.Tools[name], pathguard.ToolRules{Name: name}
		tool.Allowlist = s.withRealPaths(tool.Allowlist, name, true)
		for _, entry := range tool.Allowlist {
			if rule, err := pathrule.Allowing(entry.Value, entry.Origin); holdsPath(name, entry) && err == nil {
				rules.Open = append(rules.Open, s.opening(name, rule))
			}
		}
		if name != Shell {
			tool.Denylist = s.withRealPaths(tool.Denylist, name, false)
			rules.Closed, rules.Secret = denying(tool.Denylist), denying(s.withRealPaths(tool.Sensitive, name, false))
		}
		if s.calls.Tools[name] = tool; len(rules.Open)+len(rules.Closed)+len(rules.Secret) > 0 {
			s.tools = append(s.tools, rules)
		}
	}
}

func holdsPath(tool string, entry policy.Entry) bool {
	return tool != Shell || pathrule.IsPath(entry.Value)
}

// opening lets a pattern through fewer walls than a path that a person has spelled out.
func (s *survey) opening(tool string, rule pathrule.Rule) pathguard.Opening {
	o := pathguard.Opening{Paths: rule, Walls: pathguard.OutsideWall, Write: len(s.policy.ReadOnly) == 0}
	switch {
	case rule.Kind == pathrule.Exact && !isWithin(rule.Text, s.sealed):
		o.Walls = pathguard.EveryWall
		if s.workspace.holds(rule.Text) {
			s.anchors = append(s.anchors, pathguard.Anchor{Path: rule.Text, Mark: pathguard.Pinned})
		}
	case tool != Shell:
		o.Walls |= pathguard.SecretWall
	}
	return o
}

// denying leaves out what is no path, which the policy has reported.
func denying(list policy.List) (rules pathrule.List) {
	for _, entry := range list {
		if rule, err := pathrule.Denying(entry.Value, entry.Origin); err == nil {
			rules = append(rules, rule)
		}
	}
	return rules
}

// withRealPaths adds each entry as it resolves, since the guard judges real paths.
// A link that a jail could have made adds nothing to a list that allows.
func (s *survey) withRealPaths(list policy.List, tool string, allows bool) policy.List {
	const wildcards = "*?["
	for _, entry := range list {
		start := strings.IndexByte(entry.Value, '/')
		if start < 0 || strings.ContainsAny(entry.Value[:start], wildcards) || !holdsPath(tool, entry) {
			continue
		}
		fixed := entry.Value[start:]
		if at := strings.IndexAny(fixed, wildcards); start == 0 && at >= 0 {
			fixed = path.Dir(fixed[:at])
		}
		route, _ := s.host.follow(fixed) // it need not exist yet
		if len(route.Links) == 0 || strings.ContainsAny(route.Real, wildcards) {
			continue
		}
		if _, planted := s.workspace.linkInside(route); !planted || !allows {
			entry.Value = strings.Replace(entry.Value, fixed, route.Real, 1)
			list = append(slices.Clip(list), entry)
		}
	}
	return list
}
