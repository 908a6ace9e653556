package main

import (
	"flag"
	"os"
	"os/exec"
	"testing"
)

const childVariable = "SUPERVISOR_TEST_CHILD"

// TestChild is the supervisor in the processes that child starts.
func TestChild(*testing.T) {
	if os.Getenv(childVariable) != "" {
		os.Exit(dispatch(flag.Args()))
	}
}

// child prepares a command of the supervisor, with no variables but the given ones.
func child(t *testing.T, command string, args []string, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], append([]string{"-test.run=^TestChild$", "--", command}, args...)...)
	cmd.Env = append([]string{childVariable + "=1", "GOCOVERDIR=" + t.TempDir()}, env...)
	return cmd
}
