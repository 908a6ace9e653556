//go:build software

// Package software_test runs other people's programs and test suites in the jail.
// "make test-software" downloads them first.
package software_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"supervisor/test/harness"
)

func TestMain(m *testing.M) {
	harness.Timeout = 20 * time.Minute
	harness.Main(m)
}

func checkout(t *testing.T) string {
	t.Helper()
	top, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	return top
}

// sameResults runs a downloaded suite bare and jailed, each on a copy of its own, and
// compares the lines that filter picks from their output.
func sameResults(t *testing.T, name, suite, filter, pass string, atLeast int) {
	t.Helper()
	results := map[string]string{}
	machines := map[string]*harness.Machine{"env": harness.New(t, harness.Setup{}), "supervisor run --": harness.New(t, harness.Setup{})}
	for start, m := range machines {
		m.Give(checkout(t)+"/.tools/software/"+name, m.Work)
		results[start] = m.Shell(start+` sh -c "$SUITE" > ../log 2>&1; echo "exit $?"; < ../log `+filter, "SUITE="+suite, "npm_config_update_notifier=false").Output
	}
	bare, jailed := results["env"], results["supervisor run --"]
	if passed := strings.Count(bare, pass); passed < atLeast {
		t.Fatalf("only %d tests passed without a jail:\n%s", passed, bare)
	}
	surplus := map[string]int{}
	for output, sign := range map[*string]int{&bare: -1, &jailed: 1} {
		for line := range strings.SplitSeq(*output, "\n") {
			surplus[line] += sign
		}
	}
	for line, n := range surplus {
		if n != 0 {
			t.Errorf("%+d in the jail: %s", n, line)
		}
	}
	t.Logf("%d results, %d of them passes", strings.Count(bare, "\n"), strings.Count(bare, pass))
}

// GNU sed ships gnulib's tests, which probe the corners of the file system calls.
func TestGNUSed(t *testing.T) {
	t.Parallel()
	sameResults(t, "gnu_sed", "./configure -q && make -s -j2 && make -s -k -j2 check",
		`grep -E '^(X?PASS|X?FAIL|SKIP|ERROR): ' | sort`, "PASS: ", 150)
}

// The suite of npm's resolve walks node_modules folders and links, many lookups at a time. It is
// whole only with its fixtures: without them a file ends at whichever lookup fails first.
func TestNodeResolve(t *testing.T) {
	t.Parallel()
	sameResults(t, "node_resolve", `for file in test/*.js; do npx tape $file; echo "status of $file: $?"; done`,
		`grep -E '^((not )?ok|status of) ' | sed -E "s|$TOP||g; s/ok [0-9]+/ok/" | sort`, "\nok ", 750)
}

// own runs as whoever runs the tests, whose toolchains and downloads may lie in their home.
func own(t *testing.T) *harness.Machine {
	t.Helper()
	m := harness.New(t, harness.Setup{Root: os.Geteuid() == 0})
	m.Env = append(m.Env, "PATH="+filepath.Dir(m.Program)+":"+os.Getenv("PATH"))
	return m
}

func TestThisProjectBuildsTestsAndCommits(t *testing.T) {
	t.Parallel()
	modules, err := exec.Command("go", "env", "GOMODCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	m := own(t)
	m.Must(`git clone -q "$CHECKOUT" ../clone; cd ../clone
		supervisor run -- sh -ec 'make build unit; echo >> README.md; git commit -qam "From the jail"'
		[ "$(git log -1 --format=%s)" = "From the jail" ]; bin/supervisor version`,
		"CHECKOUT="+checkout(t), "GOMODCACHE="+strings.TrimSpace(string(modules)))
}

func TestCargo(t *testing.T) {
	t.Parallel()
	harness.Need(t, "cargo")
	home, _ := os.UserHomeDir()
	own(t).Must(`git config http.extraHeader "Authorization: $SECRET"
		supervisor run -- sh -ec 'cargo new -q --vcs git --lib inner; cd inner; cargo test -q --offline; git add -A; git commit -qm x'`,
		"RUSTUP_HOME="+filepath.Join(home, ".rustup"))
}

// The artifacts are Debian's, placed where Maven would have downloaded them.
func TestMaven(t *testing.T) {
	t.Parallel()
	m := harness.New(t, harness.Setup{})
	m.Give("testdata/maven", m.Work)
	m.Must(`mkdir ~/.m2; cp -rL /usr/share/maven-repo ~/.m2/repository 2> /dev/null || true
		newest() { ls ~/.m2/repository/org/apache/maven/plugins/maven-$1-plugin | sort -V | tail -n 1; }
		supervisor run -- mvn -q -o -Dcompiler=$(newest compiler) -Dresources=$(newest resources) -Dsurefire=$(newest surefire) test
		grep -q 'Tests run: 1, Failures: 0' target/surefire-reports/*.txt`)
}

func TestHeadlessChromium(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, m *harness.Machine) {
		port := strconv.Itoa(harness.FreePort(t)) // jails without namespaces share the host's ports
		m.Must(`echo '<script>document.write(6 * 7)</script>' > page.html
			supervisor run --env PORT -- bash -ec 'python3 -m http.server -b 127.0.0.1 $PORT 2> /dev/null &
				until (: < /dev/tcp/127.0.0.1/$PORT) 2> /dev/null; do kill -0 $!; sleep 0.05; done
				browse() { chromium --headless --disable-gpu --no-first-run --disable-background-networking "$@" http://127.0.0.1:$PORT/page.html; }
				browse --dump-dom | grep -q "<body>42"; browse --screenshot=shot.png'
			[ -s shot.png ]`, "PORT="+port)
	})
}
