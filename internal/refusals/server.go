package refusals

import (
	"strconv"

	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
)

// serverRemedy returns what takes the place of a flag for an MCP server, or nothing if the usual remedy holds.
func (a Advisor) serverRemedy(r *pathguard.Refusal) string {
	if a.Server == nil {
		return ""
	}
	if a.Server.IsPlugins() {
		return pluginRemedy(r, a.Server)
	}
	at := " of the server " + a.Server.Name + " (" + a.Server.Origin + ")"
	switch isByServer := r.Origin == a.Server.Origin; {
	case r.Rule == pathguard.RuleHost || r.Rule == pathguard.RuleAddress:
		return "add " + strconv.Quote(r.Path) + " to the hosts" + at
	case r.Rule == pathguard.RuleSecret:
		return "name the values that are needed in the secrets or env" + at
	case isByServer && (r.Rule == pathguard.RuleHidden || r.Rule == pathguard.RuleProtected):
		return "change the keys workspace and git" + at
	case r.Rule != pathguard.RuleOutside && r.Rule != pathguard.RuleReadOnly, r.Op == pathguard.Connect:
		return ""
	case r.Op == pathguard.Read:
		return "list it under readable, or set the workspace" + at
	case a.ReadOnly:
		return ""
	}
	return "list its folder under writable, or set the workspace" + at
}

// pluginRemedy names no key of a config, since only its manifest opens a wall for a plugin's server.
func pluginRemedy(r *pathguard.Refusal, server *policy.Server) string {
	switch {
	case r.Rule == pathguard.RuleHost || r.Rule == pathguard.RuleAddress:
		return server.Origin + " needs an update with network.access, and " + strconv.Quote(r.Path) + " in this server's hosts"
	case r.Rule == pathguard.RuleSecret:
		return `give values with "supervisor plugin configure"`
	case r.Rule == pathguard.RuleOutside, r.Rule == pathguard.RuleReadOnly, r.Origin == server.Origin:
		return server.Origin + " gets only what its permissions open: the workspace, its git folder and its own data folder"
	}
	return ""
}
