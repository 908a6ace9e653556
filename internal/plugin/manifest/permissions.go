package manifest

import "slices"

// Permission is one of the ten that a manifest may declare.
type Permission string

// The permissions.
const (
	WorkspaceRead   Permission = "workspace.read"
	WorkspaceWrite  Permission = "workspace.write"
	ShellExecute    Permission = "shell.execute"
	NetworkAccess   Permission = "network.access"
	CredentialsRead Permission = "credentials.read"
	MCPStart        Permission = "mcp.start"
	GitRead         Permission = "git.read"
	GitWrite        Permission = "git.write"
	ArtifactRead    Permission = "artifact.read"
	ArtifactWrite   Permission = "artifact.write"
)

// Permissions hold each at most once.
type Permissions []Permission

// Has reports whether one is declared. None implies another.
func (p Permissions) Has(one Permission) bool { return slices.Contains(p, one) }

// DataVariable names the plugin's lasting data folder for its servers.
const DataVariable = "PLUGIN_DATA"

// Meaning is what a review says of a permission.
type Meaning struct {
	Permission Permission `json:"permission"`
	Words      string     `json:"meaning"`
}

// Meanings lists every permission, in the order of a review.
var Meanings = [...]Meaning{
	{WorkspaceRead, "Its aliases, skills and agents may use read_file, grep and glob. Its servers see the workspace, read-only."},
	{WorkspaceWrite, "Its aliases, skills and agents may use write_file and edit. Its servers may write the workspace."},
	{ShellExecute, "Its aliases, skills and agents may use bash and the process tools."},
	{NetworkAccess, "Its servers reach the hosts that they list. Its agents keep your allowed hosts."},
	{CredentialsRead, "You may bind its variables to your own secrets. Its agents keep your secrets and your ssh-agent."},
	{MCPStart, "Its servers start, each in a jail of its own."},
	{GitRead, "Its servers, given the workspace, may read the repository's git folder."},
	{GitWrite, "Its servers and agents may change the repository's git folder, if they may write the workspace."},
	{ArtifactRead, "Its servers may read its lasting data folder for this project, $" + DataVariable + "."},
	{ArtifactWrite, "Its servers may write its lasting data folder for this project, $" + DataVariable + "."},
}

// BuiltInTool is a tool that a plugin may name, and the one permission that it takes.
type BuiltInTool struct {
	Name  string
	Needs Permission
}

// BuiltInTools is an array, so that a program that links it does no work at its start.
var BuiltInTools = [...]BuiltInTool{
	{"read_file", WorkspaceRead}, {"grep", WorkspaceRead}, {"glob", WorkspaceRead},
	{"write_file", WorkspaceWrite}, {"edit", WorkspaceWrite},
	{"bash", ShellExecute}, {"process_start", ShellExecute}, {"process_output", ShellExecute},
	{"process_write", ShellExecute}, {"process_list", ShellExecute}, {"process_stop", ShellExecute},
}

// Needs returns the permission of a built-in tool, or false for any other name.
func Needs(tool string) (Permission, bool) {
	for _, t := range BuiltInTools {
		if t.Name == tool {
			return t.Needs, true
		}
	}
	return "", false
}
