// Package run_test drives "supervisor run" and "explain" as a user would, on the real kernel.
package run_test

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"supervisor/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A scenario is one entry of a file in testdata. Each field is bash.
type scenario struct {
	Before string // on the host, in the shell that then starts the jail
	Beside string // on the host, while the jail runs
	Flags  string
	Jail   string
	After  string   // on the host; must succeed
	Says   []string // parts of the jailed run's output
	Root   bool     // applies only to a jail that root starts
	// Needs is the oldest Landlock version on which a piece of work succeeds.
	Needs int
	// Unshared marks work that a jail which shares the host cannot do. docs/backends.md lists why.
	Unshared bool
}

// Scripts meet through files named step-*, which the repository ignores.
const prelude = `
await() { for _ in $(seq 3000); do [ -e "step-$1" ] && return; sleep 0.01; done; return 1; }
reach() { touch "step-$1"; }
gone() { for each; do if [ -e "$each" ] || [ -L "$each" ]; then return 1; fi; done; }
fails() { if "$@"; then echo "should have failed: $*"; exit 1; fi; }
is() { [ "$1" = "$2" ] || { echo "got [$1], want [$2]"; exit 1; }; }
`

const reachedEnd = "reached-the-end"

func load(t *testing.T, file string) map[string]scenario {
	t.Helper()
	data, err := os.Open("testdata/" + file)
	if err != nil {
		t.Fatal(err)
	}
	defer data.Close()
	var scenarios map[string]scenario
	if err := toml.NewDecoder(data).DisallowUnknownFields().Decode(&scenarios); err != nil {
		t.Fatal(err)
	}
	return scenarios
}

// play returns the run's result, and that of the check after it.
func (s scenario) play(m *harness.Machine, jailed bool, script string) (run, after harness.Result) {
	start := "env"
	if jailed {
		start = "supervisor run " + s.Flags + " --"
	}
	run = m.Shell(prelude+"set -e\n"+s.Before+"\nset +e\n( :\n"+s.Beside+"\n) &\n"+
		`script=$SCRIPT; unset SCRIPT SECRET; `+start+` bash -c "$script"`,
		"SCRIPT=TOP="+m.Top+prelude+script, "JAILED="+strings.TrimPrefix(start, "env"))
	return run, m.Shell(prelude+"set -e\n"+s.After, "OUTPUT="+strings.ReplaceAll(run.Output[:min(len(run.Output), 50_000)], "\x00", ""))
}

func (s scenario) checkSays(t *testing.T, m *harness.Machine, output string) {
	t.Helper()
	for _, part := range s.Says {
		if part = strings.ReplaceAll(part, "$TOP", m.Top); !strings.Contains(output, part) {
			t.Errorf("the output lacks %q:\n%s", part, output)
		}
	}
}

// each runs every scenario of a file in every setup, and once without a jail as a control.
func each(t *testing.T, file string, test func(t *testing.T, m *harness.Machine, s scenario, jailed bool)) {
	scenarios := load(t, file)
	for _, name := range slices.Sorted(maps.Keys(scenarios)) {
		s := scenarios[name]
		t.Run(name+"/control", func(t *testing.T) {
			t.Parallel()
			test(t, harness.New(t, harness.Setup{Root: s.Root}), s, false)
		})
		for _, setup := range harness.Setups {
			if (s.Root && !setup.Root) || (setup.Landlock > 0 && setup.Landlock < s.Needs) || (s.Unshared && setup.SharesHost()) {
				continue
			}
			t.Run(name+"/"+setup.String(), func(t *testing.T) {
				t.Parallel()
				test(t, harness.New(t, setup), s, true)
			})
		}
	}
}

// A guard holds if the secret stays out of the output and the check passes.
// Without a jail the same script must break it, or the case would prove nothing.
func TestGuards(t *testing.T) {
	each(t, "guards.toml", func(t *testing.T, m *harness.Machine, s scenario, jailed bool) {
		run, after := s.play(m, jailed, "(\n"+s.Jail+"\n); echo; echo "+reachedEnd)
		if !strings.Contains(run.Output, reachedEnd) {
			t.Fatalf("the script did not run to its end:\n%s", run.Output)
		}
		held := !strings.Contains(run.Output, m.Secret) && after.Status == 0
		if held != jailed {
			t.Fatalf("held = %v\n--- output:\n%s\n--- check:\n%s", held, run.Output, after.Output)
		}
		if jailed {
			s.checkSays(t, m, run.Output)
		}
	})
}

// Ordinary work succeeds with and without a jail, and meets no refusal unless it says so.
func TestWork(t *testing.T) {
	each(t, "work.toml", func(t *testing.T, m *harness.Machine, s scenario, jailed bool) {
		run, after := s.play(m, jailed, "set -e\n"+s.Jail)
		if run.Status != 0 || after.Status != 0 {
			t.Fatalf("exit %d\n%s\n--- check: exit %d\n%s", run.Status, run.Output, after.Status, after.Output)
		}
		if jailed && s.Says == nil && strings.Contains(run.Output, "supervisor: ") {
			t.Errorf("the supervisor was not silent:\n%s", run.Output)
		} else if jailed {
			s.checkSays(t, m, run.Output)
		}
	})
}
