package plan

import (
	"maps"
	"slices"
	"strings"

	"supervisor/internal/policy"
)

// DefaultPath is where programs are looked for without a PATH.
const DefaultPath = "/usr/local/bin:/usr/bin:/bin"

// UnattendedEnv is Env with the variables that keep programs from waiting for a person.
func (p *Plan) UnattendedEnv() []string {
	return environment(p.host.Env, p.policy, p.ownVariables, p.policy.UnattendedEnv.Values())
}

// environment lets each of these replace the one before: what the presets pass, the
// defaults, what the user passes, the jail's own, and what the policy sets.
func environment(host []string, pol *policy.Policy, own, defaults []string) []string {
	passed := func(byPreset bool) []string {
		return slices.DeleteFunc(slices.Clone(host), func(variable string) bool {
			name, _, _ := strings.Cut(variable, "=")
			return pol.IsSourceVariable(name) || !slices.ContainsFunc(pol.PassEnv, func(entry policy.Entry) bool {
				return entry.Preset == byPreset && policy.NamesVariable(entry.Value, name)
			})
		})
	}
	byName := map[string]string{}
	for _, variable := range slices.Concat(passed(true), defaults, passed(false), own, pol.SetEnv.Values()) {
		name, _, _ := strings.Cut(variable, "=")
		byName[name] = variable
	}
	return slices.Sorted(maps.Values(byName))
}
