// Package refusals words the path guard's refusals, and picks those worth showing.
package refusals

import (
	"path"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/plan"
	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/sys"
	"supervisor/internal/text"
)

const onHost = "do it outside the jail"

// wording gives for each rule what it says of a path, and the smallest remedy
// where that does not depend on the path.
var wording = map[pathguard.Rule]struct{ reason, remedy string }{
	pathguard.RuleOutside:    {reason: "it is outside the workspace"},
	pathguard.RuleReadOnly:   {reason: "it is read-only"},
	pathguard.RuleImage:      {"it belongs to the image, which is read-only", "build it into the image, or put it in the workspace, home or /tmp"},
	pathguard.RuleHidden:     {"it is hidden", onHost},
	pathguard.RuleSecret:     {"it is a secret file", "pass the values that are needed with --env NAME, list it under secret_files.stand_in, or use a template such as .env.example"},
	pathguard.RuleStandIn:    {"the jail reads a stand-in for a secret file, which must never take the real one's place", "change the real file outside the jail"},
	pathguard.RuleProtected:  {"it is protected", "review the change and " + onHost},
	pathguard.RuleGitHook:    {"it is a git hook", "install hooks outside the jail"},
	pathguard.RuleGitConfig:  {"it is git's config", "use \"git -c KEY=VALUE\" for one command, or allow that key and value under git.settable in your config"},
	pathguard.RuleGitPointer: {"it tells git where a repository is", "keep the repository in a .git or *.git folder in the workspace, and add a remote with \"git remote add\""},
	pathguard.RuleTokenFile:  {"it holds a token", "edit it in place, or " + onHost},
	pathguard.RuleFollowed:   {"an agent outside the jail would follow a link there", "write an ordinary file, or make the link outside the jail"},
	pathguard.RuleImported:   {"an agent outside the jail would import a file there", "use another name, or write the file outside the jail"},
	pathguard.RuleRootOnly:   {"not everyone may read it", "copy what is needed into the workspace"},
	pathguard.RuleSetuid:     {"a jail that root started makes no setuid or setgid file", onHost},
	pathguard.RuleHostSocket: {"nothing in the jail listens on it", "start the server inside the jail"},
	pathguard.RuleWithdrawn:  {"the grant for its folder has ended", "leave the folder, and name the file by its full path"},
	pathguard.RuleHost:       {reason: "it is not an allowed host"},
	pathguard.RuleAddress:    {reason: "it is no public address"},
	pathguard.RuleDeniedHost: {"it is a denied host", "take it out of network.deny"},
	pathguard.RuleDenylist:   {"it is on this tool's denylist", "take it off that list"},
	pathguard.RuleUnasked:    {"the command ran unasked, as one that only reads", "approve the command, or put it on the allowlist of tools.bash"},
	pathguard.RuleWorkspace:  {reason: "it is in the workspace"},
	pathguard.RulePrivate:    {reason: "it is in one of the jail's private folders, which start empty and end with it"},
	pathguard.RuleCache:      {reason: "it is in a cache that the jail keeps for this workspace"},
}

// Reason says what a rule makes of a path.
func Reason(rule pathguard.Rule) string { return wording[rule].reason }

// Advisor words the refusals of one jail. It runs on the host.
type Advisor struct {
	Rules *pathguard.Rules
	Home  string
	// ReadOnly says that the policy lets no folder be written, so --add-dir would not help a write.
	ReadOnly bool
	// Server is set for an MCP server's jail, which no flag widens.
	Server *policy.Server
}

// NewAdvisor returns the advisor for a planned jail.
func NewAdvisor(p *plan.Plan) Advisor {
	return Advisor{Rules: pathguard.NewRules(p.Rules), Home: p.HostHome, ReadOnly: p.ReadOnly, Server: p.Server()}
}

// IsReal reports whether a wall is the cause, and not a path that the host lacks too.
func (a Advisor) IsReal(r *pathguard.Refusal) bool {
	if !r.Absent {
		return true
	}
	var st unix.Stat_t
	makes := r.Op == pathguard.Write || r.Op == pathguard.Create
	return unix.Lstat(r.Path, &st) == nil || (makes && unix.Lstat(path.Dir(r.Path), &st) == nil)
}

// Remedy returns the smallest step that would let the operation through.
func (a Advisor) Remedy(r *pathguard.Refusal) string {
	if remedy := a.serverRemedy(r); remedy != "" {
		return remedy
	}
	switch {
	case r.Rule == pathguard.RuleHost || r.Rule == pathguard.RuleAddress:
		return "pass --allow-host " + text.ShellWord(r.Path)
	case r.Op == pathguard.Stage:
		return "git tracked it at its old place and \"git add -A\" will skip it here; move its folder back and use \"git mv\""
	case r.Rule == pathguard.RuleSecret && r.Silent:
		return "git may have left this file as it was; check \"git status\" outside the jail"
	case (r.Rule == pathguard.RuleProtected || r.Rule == pathguard.RuleHidden) && r.Silent:
		return `git may have left the work tree half-updated; check "git status", ` + wording[r.Rule].remedy
	case r.Rule != pathguard.RuleOutside && r.Rule != pathguard.RuleReadOnly:
		return wording[r.Rule].remedy
	case r.Op == pathguard.Connect:
		return wording[pathguard.RuleHostSocket].remedy
	}
	zone := a.Rules.Judge(r.Op, r.Path, pathguard.File).Zone()
	folder := r.Path
	var st unix.Stat_t
	if unix.Stat(folder, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFDIR {
		folder = path.Dir(folder)
	}
	switch {
	case zone == pathguard.Proc || zone == pathguard.Device:
		return onHost
	case a.ReadOnly && r.Op != pathguard.Read:
		return "write to /tmp, or use a policy that is not read-only"
	case sys.Within(a.Home, folder) && r.Op == pathguard.Read:
		return "list it under paths.readable in your config (--add-dir cannot take a folder that holds your home)"
	case sys.Within(a.Home, folder):
		return "move it to a folder of its own and pass that with --add-dir"
	}
	return "pass --add-dir " + text.ShellWord(folder)
}

// Describe names the target, the rule and the remedy in one sentence. The result
// holds the jail's own text, so the caller makes it safe for where it goes.
func (a Advisor) Describe(r *pathguard.Refusal) string {
	reason := Reason(r.Rule)
	if r.Detail != "" {
		reason += ", and " + r.Detail
	}
	return "refused to " + r.Op.String() + " " + r.Path + ": " + reason + " (" + Cite(r.Rule, r.Origin) + "); " + a.Remedy(r)
}

// Because gives a rule's reason and cites it.
func Because(rule pathguard.Rule, origin string) string {
	return Reason(rule) + " (" + Cite(rule, origin) + ")"
}

// Cite names a rule and where it is written.
func Cite(rule pathguard.Rule, origin string) string {
	if origin == "" {
		return "rule " + string(rule)
	}
	return "rule " + string(rule) + ", " + origin
}
