package main

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"supervisor/internal/cli"
)

const mcpProgram = "supervisor-mcp"

func serve(args []string) int { return handOver(mcpProgram, args) }

// handOver runs, under the given name, the program that links the libraries that are slow to
// start. It is taken from beside this one, never from PATH, which may lead into the workspace.
func handOver(name string, args []string) int {
	own, err := os.Executable()
	if err != nil {
		return cli.Fail(fmt.Errorf("cannot find the supervisor's own program: %w", err))
	}
	program := filepath.Join(filepath.Dir(own), mcpProgram)
	err = unix.Exec(program, append([]string{name}, args...), os.Environ())
	return cli.Fail(fmt.Errorf("cannot start %s: %w; install it beside the supervisor with \"make install\"", program, err))
}
