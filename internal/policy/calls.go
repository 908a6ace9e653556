package policy

import (
	"time"

	"supervisor/internal/sys"
)

// Calls is what the layers say about tool calls. It reads names and command text, so
// it is a convenience and never a wall. Only the paths on an allowlist and in a grant
// reach the walls, and each of those comes from a person.
type Calls struct {
	// Agent is the name of the agent in force, and Instructions are what its file tells a model.
	Agent        Entry
	Instructions string
	// AutoApprove and SmartApprove have an origin if they are on.
	AutoApprove, SmartApprove Entry

	// Enabled and Disabled hold names, globs and "re:" expressions.
	Enabled, Disabled List
	// Tools has the tools that any layer names.
	Tools map[string]Tool
	// DenyOutside has an origin if outside_workdir is "deny" at the top level. Each of Tools has it too, unless it says "ask".
	DenyOutside Entry
	// Grants are the answers that a person gave for always.
	Grants []Grant
	// Patience is how long a question waits for its answer.
	Patience time.Duration

	// Classifier is set if SmartApprove is on and a model is known.
	Classifier *Classifier
}

// The values of Tool.Permission.
const (
	Always = "always"
	Ask    = "ask"
	Never  = "never"
)

// Tool is one [tools.NAME] table, merged over the layers. In its paths "~/" is expanded.
type Tool struct {
	// Permission is empty for a tool that no layer gives one, which is asked about.
	Permission Entry
	// Allowlist and Denylist hold commands for bash, and paths for a file tool. Bash's
	// allowlist can hold paths too; see pathrule.IsPath.
	Allowlist, Denylist List
	// Standalone is bash's denylist for a command with no argument.
	Standalone List
	// Sensitive holds the programs that always ask for bash, and further secret paths for a file tool.
	Sensitive List
	// DenyOutside has an origin if a path outside the roots is refused without a question.
	DenyOutside Entry
}

// GrantKind says what the target of a grant is. Each is a key of a [[grants]] table.
type GrantKind string

// The kinds of grant.
const (
	// GrantTool lets every call of the tool run, and has no target.
	GrantTool GrantKind = "all"
	// GrantPrefix lets a simple command run that starts with the target's words.
	GrantPrefix GrantKind = "prefix"
	// GrantExact lets a command, or one simple command in it, run whose text is the target.
	GrantExact GrantKind = "exact"
	// GrantRead and GrantWrite open one real path that is outside, secret or protected. Writing includes reading.
	GrantRead  GrantKind = "read"
	GrantWrite GrantKind = "write"
	// GrantReadFolder and GrantWriteFolder open a folder outside the roots, but nothing secret or protected in it.
	GrantReadFolder  GrantKind = "read_folder"
	GrantWriteFolder GrantKind = "write_folder"
	// GrantHost lets the jail reach HOST:PORT.
	GrantHost GrantKind = "host"
	// GrantCall lets one call of a tool other than bash run. Its target is a digest of the arguments, and it is never saved.
	GrantCall GrantKind = "call"
	// GrantDefinition accepts changed tools of the MCP server that its Tool names. Its target is their digest. It takes effect at once, and is never held.
	GrantDefinition GrantKind = "definition"
)

// Grant is one thing that a person has allowed one tool.
type Grant struct {
	Tool   string
	Kind   GrantKind
	Target string
}

// IsFolder reports whether the grant is for a whole folder.
func (g Grant) IsFolder() bool { return g.Kind == GrantReadFolder || g.Kind == GrantWriteFolder }

// Writes reports whether it lets a path be changed.
func (g Grant) Writes() bool { return g.Kind == GrantWrite || g.Kind == GrantWriteFolder }

// IsPath reports whether its target is a path.
func (g Grant) IsPath() bool { return g.IsFolder() || g.Kind == GrantRead || g.Kind == GrantWrite }

// ForFolder returns the grant of the same access to a whole folder.
func (g Grant) ForFolder(folder string) Grant {
	if g.Writes() {
		return Grant{g.Tool, GrantWriteFolder, folder}
	}
	return Grant{g.Tool, GrantReadFolder, folder}
}

// Covers reports whether g gives all the access of another grant, apart from walls inside a folder.
func (g Grant) Covers(other Grant) bool {
	switch {
	case !g.IsPath() || !other.IsPath():
		return g == other
	case g.Tool != other.Tool || (other.Writes() && !g.Writes()):
		return false
	case g.IsFolder():
		return g.Target != "" && sys.Within(other.Target, g.Target)
	}
	return !other.IsFolder() && g.Target == other.Target
}

// Classifier is the model that smart-approve asks.
type Classifier struct {
	// Models are tried in order: a later one serves if an earlier one lacks its key or is unknown to its provider.
	Models []Model
	// KeyFile is Vibe's .env, where a key may be. It is empty if a jail could have written it.
	KeyFile string
}

// Model is a model at a provider with the OpenAI-compatible API.
type Model struct {
	Name, Provider string
	// APIBase is the URL that "/chat/completions" follows.
	APIBase string
	// KeyVariable names the variable with the key. It is empty for a provider that needs none.
	KeyVariable string
	// Headers are the provider's extra_headers, each "Name: value".
	Headers []string
	Origin  string
}
