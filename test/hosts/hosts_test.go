//go:build software

// Package hosts_test runs other suites on the hosts that a development machine is not: Debian 12's
// kernel under QEMU, for both processors, and a container as Docker makes it. "make test-hosts" runs it.
package hosts_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

const top = "../.."

// The names of the setups.
const user, root, userSeccomp, rootSeccomp = "user", "root", "user-seccomp", "root-seccomp"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func execute(t *testing.T, cmd *exec.Cmd) []byte {
	t.Helper()
	var complaint strings.Builder
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &complaint)
	}
	return out
}

// pack returns a folder with the programs and suites for a processor. The other host
// shows it as /suite. forSeccomp is the backend that the seccomp setups ask for.
func pack(t *testing.T, arch, forSeccomp string) string {
	folder := t.TempDir()
	must(t, os.Chmod(folder, 0o755))
	for _, args := range [][]string{
		{"build", "-trimpath", "-o", folder + "/bin/auto/", "-ldflags", "-w", "./cmd/supervisor", "./cmd/supervisor-mcp"},
		{"build", "-trimpath", "-o", folder + "/bin/seccomp/", "-ldflags", "-w -X supervisor/internal/cli.defaultBackend=" + forSeccomp, "./cmd/supervisor", "./cmd/supervisor-mcp"},
		{"test", "-trimpath", "-ldflags", "-w", "-vet=off", "-c", "-o", folder + "/", "./test/run", "./test/limits"},
	} {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Env = top, append(os.Environ(), "CGO_ENABLED=0", "GOARCH="+arch)
		execute(t, cmd)
	}
	must(t, os.CopyFS(folder+"/testdata", os.DirFS(top+"/test/run/testdata")))
	return folder
}

// withStart saves script as "start" in a packed folder, and returns that.
func withStart(t *testing.T, folder, script string) string {
	const prelude = `#!/bin/bash
export CI=true HOME=/root SUPERVISOR_TEST_PROGRAMS=/suite/bin
cd /suite
suite() { ./$1.test -test.v=test2json -test.timeout 40m -test.parallel 2 "${@:2}"; echo "suite $1: exit $?"; }
# What the supervisor itself finds here, from the record of a start.
probe() (
	export HOME=$(mktemp -d -p /var/tmp) && mkdir ~/work && cd ~/work && /suite/bin/auto/supervisor run -- true &&
		echo "host: $(uname -mr) $(grep -o '"backend":"[a-z]*","landlock":[0-9]*' ~/.local/state/supervisor/audit.jsonl)"
)
`
	must(t, os.WriteFile(folder+"/start", []byte(prelude+script+"\necho finished\n"), 0o755))
	return folder
}

// A transcript is what the other host printed.
type transcript struct {
	*testing.T
	lines []string
}

// watch runs cmd, and with -v shows its output as it comes.
func watch(t *testing.T, cmd *exec.Cmd) transcript {
	out, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	s := transcript{T: t}
	progress := regexp.MustCompile(`^=== (RUN|PAUSE|CONT|NAME)`)
	for lines := bufio.NewReader(out); ; {
		line, err := lines.ReadString('\n')
		// In that verbose mode each result comes at once, behind a mark.
		if line = strings.Trim(line, "\x16 \r\n"); !progress.MatchString(line) {
			s.lines = append(s.lines, line)
			if testing.Verbose() {
				fmt.Println("|", line)
			}
		}
		if err == io.EOF {
			break
		}
		must(t, err)
	}
	if err := cmd.Wait(); err != nil {
		t.Error(err)
	}
	t.Cleanup(func() {
		if t.Failed() && !testing.Verbose() {
			t.Log(strings.Join(slices.DeleteFunc(s.lines, func(line string) bool { return strings.HasPrefix(line, "--- PASS") }), "\n"))
		}
	})
	s.has(`^finished$`)
	for _, line := range s.lines {
		if strings.HasPrefix(line, "--- FAIL") || (strings.HasPrefix(line, "suite ") && !strings.HasSuffix(line, "exit 0")) {
			t.Error(line)
		}
	}
	return s
}

func (s transcript) has(pattern string) {
	s.Helper()
	if !slices.ContainsFunc(s.lines, regexp.MustCompile(pattern).MatchString) {
		s.Errorf("no line matches %s", pattern)
	}
}

// passed makes sure that a test ran in each of some setups, so that a skip cannot pass for it.
func (s transcript) passed(test string, setups ...string) {
	s.Helper()
	for _, setup := range setups {
		s.has(`^--- PASS: ` + regexp.QuoteMeta(test) + `/` + setup + ` \(`)
	}
}

// A scenario is what matters here of a case in test/run/testdata.
type scenario struct{ Root, Unshared bool }

func scenarios(t *testing.T, file string) (all map[string]scenario) {
	data, err := os.ReadFile(filepath.Join(top, "test/run/testdata", file))
	must(t, err)
	must(t, toml.Unmarshal(data, &all))
	return all
}
