package cli

import (
	"fmt"
	"os"
	"path/filepath"
)

// The supervisor's two programs.
const (
	MainProgram = "supervisor"
	MCPProgram  = "supervisor-mcp"
)

// The names under which supervisor-mcp carries out a command other than "serve".
const (
	DoctorCommandName  = "supervisor-doctor"
	ExplainCommandName = "supervisor-explain"
	PluginCommandName  = "supervisor-plugin"
	SecretCommandName  = "supervisor-secret"
	SetupCommandName   = "supervisor-setup"
)

// OwnProgram leads to this program, whatever has become of its name.
const OwnProgram = "/proc/self/exe"

// Invocation returns the name that this program was started under, which can be missing, and its arguments.
func Invocation() (name string, args []string) {
	if len(os.Args) == 0 {
		return "", nil
	}
	return os.Args[0], os.Args[1:]
}

// Sibling returns the path of a program beside this one. PATH is never used, since it may lead into the workspace.
func Sibling(name string) (string, error) {
	own, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot find the supervisor's own program: %w", err)
	}
	return filepath.Join(filepath.Dir(own), name), nil
}
