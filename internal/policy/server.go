package policy

import "time"

// Access is how much of something a server's jail gets. The zero value is nothing.
type Access uint8

// The kinds of access.
const (
	NoAccess Access = iota
	ReadAccess
	WriteAccess
)

var accessNames = [...]string{"none", "read", "write"}

func (a Access) String() string { return accessNames[a] }

// The time that a server has to start, and to answer a call, unless it names another.
const (
	DefaultStartTimeout = 10 * time.Second
	DefaultCallTimeout  = 60 * time.Second
)

// What stands for the working directory in a server's command and variables, and for the token in a header.
const (
	WorkspaceMark = "{workspace}"
	TokenMark     = "{token}"
)

// Server is one MCP server. It has a Command and runs in a jail of its own, or it has a URL.
type Server struct {
	// Name is the prefix of its tools. Origin is the file and line, or the plugin, that declares it.
	Name, Origin string
	// Identity names its caches, which no server with another identity shares. If it is empty, it is Origin and Name.
	Identity string

	Prompt        string
	DisabledTools []string
	Sampling      bool
	// Disabled keeps it from being started.
	Disabled bool
	// A timeout of zero is the default.
	StartTimeout, CallTimeout time.Duration

	// Command is the program and its arguments. There and in Env, WorkspaceMark stands for the working directory.
	Command []string
	// Cwd is absolute, or starts at the working directory. Without it the server starts in its
	// home, even if it has the workspace: npx and its kind run what they find where they start.
	Cwd string
	// Env holds NAME=VALUE. A value may be a token, so none is ever shown.
	Env     []string
	Secrets []ServerSecret
	// Workspace is its access to the roots, and Git limits that to the git folders in all that it gets.
	Workspace, Git Access
	// Readable and Writable are written as in [paths], and the hidden paths stay hidden.
	Readable, Writable []string
	// OwnFiles, which it may read, and OwnData, which it may write, are absolute and must exist. They
	// may lie in a folder that the presets hide, so no config file can set them.
	OwnFiles, OwnData string
	OwnDataReadOnly   bool
	// Hosts are written as in network.allow.
	Hosts []string
	// Image selects the container backend.
	Image string

	URL string
	// Headers holds "Name: value". No value is ever shown.
	Headers []string
	// Token is sent in TokenHeader, in place of the TokenMark of TokenFormat. It has no name if there is none.
	Token                    ServerSecret
	TokenHeader, TokenFormat string
}

// IsPlugins reports whether a plugin's manifest declares it, and so no config has a table for it.
func (s *Server) IsPlugins() bool { return s.OwnFiles != "" }

// ServerSecret is a secret that one server gets.
type ServerSecret struct {
	// Variable is what the server calls it. If that is empty, it is Name.
	Variable string
	// Name finds its source, as in [secrets.NAME], unless Source has a Kind.
	Name   string
	Source SecretSource
	// Hosts are where its placeholder works. With none, the server gets the value itself.
	Hosts []string
	// Optional lets the server start without it if its source has no such entry.
	Optional bool
	// StoredBy is as in Secret.
	StoredBy string
}
