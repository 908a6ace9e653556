// Package policy turns presets, config files and flags into one immutable policy.
//
// For the walls, layers only add: lists unite and switches only tighten, so the order
// of layers and rules cannot matter, except among values given to one variable. For
// tool calls a later layer can replace an earlier one's allowance, but not its deny rules.
package policy

import "supervisor/internal/limits"

// Entry is one value of a list, with the place where it was written.
type Entry struct {
	Value  string
	Origin string // "file:line", or a flag
	Preset bool   // shipped with the program, so a fault in it never stops a start
}

// List is the union of one key over all layers, lowest layer first.
type List []Entry

// Values returns the list without origins.
func (l List) Values() []string {
	values := make([]string, len(l))
	for i, entry := range l {
		values[i] = entry.Value
	}
	return values
}

// Policy is what the layers say. Paths are as written; the plan resolves them.
// The schema names the key of each field.
type Policy struct {
	// ReadOnly has an entry for each layer that makes the roots read-only.
	ReadOnly List

	System, Readable, Writable, Private  List
	Caches, PackageCaches, Copied        List
	Hidden, Protected                    List
	Instructions, Importers              List
	Expected, ExpectedNames, ProbedNames List

	SecretNames, Templates, PackageFolders       List
	StandIns, StandInValues, PublicKeys, Guesses List

	GitTokenFiles, GitTokenKeys   List
	LineTokenFiles, LineTokenKeys List
	TokenTables, TokenNames       List

	GitNamedFiles, GitSettable, GitRemovable List

	// SSHAgent has an entry for each layer that grants the host's ssh-agent.
	SSHAgent, SSHKeys, SSHSocket                           List
	SSHKeyFolders, SSHPublicFiles, SSHGitFiles, SSHEmptied List

	ProgramFolders, PackagedFolders              List
	PrefixMarkers, PrefixFolders, SharedPrefixes List

	PassEnv, SetEnv, UnattendedEnv List
	// MovedHomeEnv is for a jail whose home is not at the account's path. "~" in a value is that home.
	MovedHomeEnv List

	UsedSecrets, ReservedEnv, SecretCommandEnv, TokenPrefixes List
	// Secrets is UsedSecrets with one element for each name.
	Secrets []Secret
	// SecretSources has the sources that the user wrote, by the secret's name, used or not.
	SecretSources map[string]SecretSource

	ReadOnlyCommands, Builtins, Wrappers, Shells, GrantWords List
	Synonyms, GuardedNames, ClientEnvFiles                   List

	GuestProgram, GuestArguments, GuestKeys, GuestState, GuestSeeds, GuestSeedKeys List

	Network Network
	Limits  limits.Limits

	// Servers are the MCP servers of the user and the approved ones of projects, disabled ones too.
	Servers []Server
	// Server is set in the policy of one server's jail.
	Server *Server

	// Profile is set if the agent is a plugin's.
	Profile *Profile

	Calls Calls
	// Settings are the keys that Calls is made of, sorted. They can hold secrets; Effective leaves those out.
	Settings []Setting

	// Files are the absolute paths of the user's files that were read or looked
	// for. The jail may not change them.
	Files List
	// Layers names the presets and files that were read, lowest first.
	Layers []string
	// Unapproved are the widenings that were left out for want of a person's approval.
	Unapproved []Widening
	// Warnings say what was ignored, and why.
	Warnings []string
}
