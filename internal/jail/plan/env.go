package plan

import (
	"maps"
	"slices"
	"strings"

	"supervisor/internal/policy"
)

const defaultPath = "/usr/local/bin:/usr/bin:/bin"

// environment builds a command's variables: those of the host that the policy
// passes, then the jail's own, then those that the policy sets.
func environment(host []string, pol *policy.Policy, own []string) []string {
	passed := slices.DeleteFunc(slices.Clone(host), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.ContainsFunc(pol.PassEnv, func(entry policy.Entry) bool { return NamesVariable(entry.Value, name) })
	})
	byName := map[string]string{}
	for _, variable := range slices.Concat(passed, own, pol.SetEnv.Values()) {
		name, _, _ := strings.Cut(variable, "=")
		byName[name] = variable
	}
	return slices.Sorted(maps.Values(byName))
}

// NamesVariable reports whether pattern is the name, or its start followed by "*".
func NamesVariable(pattern, name string) bool {
	prefix, wild := strings.CutSuffix(pattern, "*")
	return name == pattern || (wild && strings.HasPrefix(name, prefix))
}
