package session

import (
	"slices"
	"strings"
)

// unattendedSettings keep programs from waiting for a person or holding back output.
var unattendedSettings = []string{
	"TERM=dumb", "PAGER=cat", "GIT_PAGER=cat", "GIT_EDITOR=true", "GIT_TERMINAL_PROMPT=0",
	"DEBIAN_FRONTEND=noninteractive", "NONINTERACTIVE=1", "PYTHONUNBUFFERED=1",
}

// unattended adds those settings to a jail's variables. They replace what merely
// came from the host, and yield to what the policy or a flag chose.
func unattended(planned, host, flags []string) []string {
	env := slices.Clone(planned)
	for _, setting := range unattendedSettings {
		isIt := func(variable string) bool { return nameOf(variable) == nameOf(setting) }
		switch i := slices.IndexFunc(env, isIt); {
		case i < 0:
			env = append(env, setting)
		case slices.Contains(host, env[i]) && !slices.ContainsFunc(flags, isIt):
			env[i] = setting
		}
	}
	return env
}

func nameOf(variable string) string {
	name, _, _ := strings.Cut(variable, "=")
	return name
}
