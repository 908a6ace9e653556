package harness

import "os"

// programs is set when test/hosts runs a suite on another host, where nothing is compiled. It has
// a folder of programs for each backend. That host's own Landlock version is the one under test.
var programs = os.Getenv("SUPERVISOR_TEST_PROGRAMS")

// UsersAndBackends are the setups that take the kernel as it is, and need no daemon.
var UsersAndBackends = []Setup{{}, {Root: true}, {Backend: Seccomp}, {Root: true, Backend: Seccomp}}

func init() {
	if programs != "" {
		Setups = UsersAndBackends
		Timeout *= 3 // it may be emulated
	}
}
