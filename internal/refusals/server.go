package refusals

import (
	"strconv"

	"supervisor/internal/pathguard"
)

// serverRemedy returns what takes the place of a flag for an MCP server, or nothing if the usual remedy holds.
func (a Advisor) serverRemedy(r *pathguard.Refusal) string {
	if a.Server == nil {
		return ""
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
