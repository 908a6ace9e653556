package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"supervisor/test/containerd"
)

// With this variable set to "container", a suite runs as it is on that backend: "supervisor" is
// then a script that adds --image to a "run" or "serve" that starts with no --backend of its own. See scripts/test-container.
const backendVariable = "SUPERVISOR_TEST_BACKEND"

const wrapper = `#!/bin/sh
export %s
case "$1 $2" in *" --backend") ;; "run "* | "serve "*) verb=$1; shift; set -- "$verb" --backend container --image %s "$@" ;; esac
exec %s/supervisor "$@"
`

// daemon is nil unless the suite runs in containers.
var daemon *containerd.Daemon

// AtExit stops what a suite's tests have shared. Set it before Main.
var AtExit = func() error { return nil }

// enterContainers returns a stop that fails if the suite has left anything in the daemon.
func enterContainers() (stop func() error, err error) {
	if os.Getenv(backendVariable) != "container" {
		return AtExit, nil
	}
	Setups = []Setup{{}, {Root: true}, {Landlock: OldestLandlock}}
	UsersAndBackends = Setups[:2]
	if daemon, err = containerd.Start(); err != nil {
		return nil, err
	}
	if _, err := daemon.ImportDebian(); err != nil {
		return nil, errors.Join(err, daemon.Stop())
	}
	return func() error { return errors.Join(AtExit(), daemon.AwaitClean(Timeout), daemon.Stop()) }, nil
}

// forContainers adds the backend's program to a build of the supervisor.
func forContainers(packages []string) []string {
	if daemon != nil && strings.HasPrefix(packages[0], "supervisor/cmd/") {
		return append([]string{"supervisor/cmd/supervisor-containerd"}, packages...)
	}
	return packages
}

// wrap moves the programs in a folder aside, and puts the script in their place.
func wrap(folder string) error {
	programs, _ := filepath.Glob(folder + "/supervisor*") // the pattern is valid
	if daemon == nil || len(programs) == 0 {
		return nil
	}
	aside := folder + "/programs"
	err := os.Mkdir(aside, 0o755)
	for _, program := range programs {
		err = errors.Join(err, os.Rename(program, filepath.Join(aside, filepath.Base(program))))
	}
	return errors.Join(err, os.WriteFile(folder+"/supervisor", fmt.Appendf(nil, wrapper, strings.Join(daemon.Env(), " "), containerd.Debian, aside), 0o755))
}
