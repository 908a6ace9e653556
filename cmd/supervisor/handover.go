package main

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"supervisor/internal/cli"
)

// handedOver returns a command that supervisor-mcp carries out under the given name.
func handedOver(name string) func([]string) int {
	return func(args []string) int { return handOver(name, args) }
}

// handOver runs, under the given name, the program that links the libraries that are slow to start.
func handOver(name string, args []string) int {
	program, err := cli.Sibling(cli.MCPProgram)
	if err != nil {
		return cli.Fail(err)
	}
	err = unix.Exec(program, append([]string{name}, args...), os.Environ())
	return cli.Fail(fmt.Errorf("cannot start %s: %w; install it beside the supervisor with \"make install\"", program, err))
}
