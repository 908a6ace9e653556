package harness

import "os"

// programs is where the supervisor is built already, when test/hosts runs a suite on a host without Go.
var programs = os.Getenv("SUPERVISOR_TEST_PROGRAMS")
