// Package seeded makes a package's property tests repeatable.
package seeded

import (
	"flag"
	"os"
	"testing"
)

// Main runs the tests with a fixed seed. -rapid.seed=0 makes them random.
func Main(m *testing.M) {
	if flag.Set("rapid.seed", "1") != nil || flag.Set("rapid.nofailfile", "true") != nil {
		os.Exit(2)
	}
	m.Run()
}
