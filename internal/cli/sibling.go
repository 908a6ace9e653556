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

// Sibling returns the path of a program beside this one. PATH is never used, since it may lead into the workspace.
func Sibling(name string) (string, error) {
	own, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot find the supervisor's own program: %w", err)
	}
	return filepath.Join(filepath.Dir(own), name), nil
}
