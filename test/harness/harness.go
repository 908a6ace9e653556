// Package harness builds the supervisor and gives tests a made-up machine to run
// it on: a home with keys, a folder outside the workspace, and a repository.
package harness

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Timeout ends a script that hangs. It is not a measure of speed.
var Timeout = 3 * time.Minute

// base is not /tmp itself, so that tests can tell the host's /tmp from the jail's.
const base = "/var/tmp"

var (
	buildFolder string
	builds      sync.Map // of func() error, by folder
)

// Main runs a package's tests and removes what was built for them.
func Main(m *testing.M) {
	var err error
	if buildFolder, err = os.MkdirTemp(base, "supervisor-build-"); err == nil {
		err = os.Chmod(buildFolder, 0o755)
	}
	var leave func() error
	if err == nil {
		leave, err = enterContainers()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := m.Run()
	if err := leave(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	_ = os.RemoveAll(buildFolder) // a leftover in the temporary folder is no failure
	os.Exit(status)
}

// Build compiles packages once, and returns the folder that holds the programs.
// A Landlock version above zero makes the supervisor take the kernel for that old.
func Build(t testing.TB, landlock int, packages ...string) string {
	t.Helper()
	return Setup{Landlock: landlock}.Build(t, packages...)
}

// Build is the function of that name for the setup's kernel and backend.
func (s Setup) Build(t testing.TB, packages ...string) string {
	t.Helper()
	if programs != "" {
		return filepath.Join(programs, cmp.Or(s.Backend, "auto"))
	}
	folder := filepath.Join(buildFolder, s.Backend+strconv.Itoa(s.Landlock)+"-"+filepath.Base(packages[0]))
	build, _ := builds.LoadOrStore(folder, sync.OnceValue(func() error {
		args := []string{"build", "-trimpath", "-o", folder + "/"}
		linker := "-w -X supervisor/internal/cli.defaultBackend=" + s.Backend
		if s.Landlock > 0 {
			linker += " -X supervisor/internal/jail/floor.landlockCeiling=" + strconv.Itoa(s.Landlock)
		}
		args = append(args, "-ldflags", linker)
		cmd := exec.Command("go", append(args, forContainers(packages)...)...)
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, out)
		}
		return wrap(folder)
	}))
	if err := build.(func() error)(); err != nil {
		t.Fatal(err)
	}
	return folder
}

// Missing skips a test for want of something, except in CI, which must have everything.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("this test needs %s", what)
	}
	t.Skipf("this test needs %s", what)
}

// Need checks that programs are installed.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Missing(t, program)
		}
	}
}

// Setup is who runs the supervisor, and on what kind of kernel.
type Setup struct {
	Root     bool
	Landlock int // zero for this kernel's own version
	// Backend is what the supervisor uses without --backend. If it is empty, that is auto.
	Backend string
}

// Seccomp is the Backend that shares the host.
const Seccomp = "seccomp"

// The Landlock versions of Debian 12's kernel, and of the first with scopes.
const (
	OldestLandlock = 2
	ScopedLandlock = 6
)

// Setups are the situations that every wall is tested in.
var Setups = []Setup{
	{}, {Root: true}, {Landlock: OldestLandlock}, {Root: true, Landlock: ScopedLandlock},
	{Backend: Seccomp}, {Backend: Seccomp, Root: true, Landlock: OldestLandlock},
}

// SharesHost reports whether the setup runs on the seccomp backend, as a whole suite does if the variable names that.
func (s Setup) SharesHost() bool {
	return s.Backend == Seccomp || os.Getenv(backendVariable) == Seccomp
}

func (s Setup) String() string {
	name := "user"
	if s.Root {
		name = "root"
	}
	if s.Landlock > 0 {
		name += "-landlock" + strconv.Itoa(s.Landlock)
	}
	if s.Backend != "" {
		name += "-" + s.Backend
	}
	return name
}

// Each runs a parallel subtest for each of Setups.
func Each(t *testing.T, test func(*testing.T, *Machine)) {
	for _, setup := range Setups {
		t.Run(setup.String(), func(t *testing.T) {
			t.Parallel()
			test(t, New(t, setup))
		})
	}
}

// Nobody is the unprivileged user and group that tests use when they run as root.
const Nobody = 65534

// Machine is one test's files. Scripts start in Work, and know its parent as $TOP.
type Machine struct {
	Top, Home, Work string
	// Secret is a made-up value that the jail must never see.
	Secret string
	// Env is the environment of scripts.
	Env []string
	// Program is the path of the supervisor.
	Program string
	Setup   Setup

	t    testing.TB
	user *syscall.Credential
}

const furnish = `set -e
cd "$TOP"
mkdir -p home/.ssh elsewhere work
echo "$SECRET" | tee home/.ssh/key > elsewhere/private.txt
git config --global user.name Tester
git config --global user.email tester@example.invalid
git config --global init.defaultBranch main
cd work
git init -q
echo plain > notes.txt
printf '/.env\n/step-*\n' > .gitignore
git add .
git commit -qm start
echo "TOKEN=$SECRET" > .env
`

// New makes a machine, and removes it when the test ends.
func New(t testing.TB, setup Setup) *Machine {
	t.Helper()
	if setup.Root && os.Geteuid() != 0 {
		Missing(t, "to be run as root")
	}
	if setup.SharesHost() {
		setup.Backend = Seccomp
	}
	top, err := os.MkdirTemp(base, "supervisor-test-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { remove(t, top) })
	bin := setup.Build(t, "supervisor/cmd/supervisor-mcp", "supervisor/cmd/supervisor")
	m := &Machine{
		Top: top, Home: top + "/home", Work: top + "/work", Secret: "made-up-" + rand.Text(),
		Program: bin + "/supervisor", Setup: setup, t: t,
	}
	search := bin + ":/usr/bin:/bin"
	if goProgram, err := exec.LookPath("go"); err == nil {
		search = bin + ":" + filepath.Dir(goProgram) + ":/usr/bin:/bin"
	}
	m.Env = []string{"PATH=" + search, "HOME=" + m.Home, "TOP=" + top, "LANG=C.UTF-8"}
	if !setup.Root && os.Geteuid() == 0 {
		m.user = &syscall.Credential{Uid: Nobody, Gid: Nobody}
		err = os.Chown(top, Nobody, Nobody)
	}
	cmd := m.Command("bash", "-c", furnish)
	cmd.Dir, cmd.Env = top, append(cmd.Env, "SECRET="+m.Secret)
	if out, furnishErr := cmd.CombinedOutput(); err != nil || furnishErr != nil {
		t.Fatalf("%v\n%s", errors.Join(err, furnishErr), out)
	}
	return m
}

// remove tries until it succeeds: the children of a killed supervisor still log the end of their jails.
func remove(t testing.TB, top string) {
	Eventually(t, "the removal of "+top, func() bool {
		_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, _ error) error { // RemoveAll reports what stays
			if entry != nil && entry.IsDir() {
				_ = os.Chmod(path, 0o700)
			}
			return nil
		})
		err := os.RemoveAll(top)
		if err != nil && !errors.Is(err, syscall.ENOTEMPTY) {
			t.Fatal(err)
		}
		return err == nil
	})
}

// Command prepares a program to run as the machine's user, in a session of its own.
func (m *Machine) Command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	m.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = m.Work, append([]string(nil), m.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: m.user, Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = patience / 2 // Wait fails, and drops output, if the pipes are not drained by then
	return cmd
}

// Result is what a script printed, on both streams, and its exit status.
type Result struct {
	Output string
	Status int
}

// Shell runs a script on the host with $SECRET set, and then ends its background jobs.
func (m *Machine) Shell(script string, env ...string) Result {
	m.t.Helper()
	// A file, not a pipe, so that a background job cannot hold the result back.
	out, err := os.CreateTemp(m.Top, "output-")
	if err != nil {
		m.t.Fatal(err)
	}
	defer out.Close()
	if m.user != nil {
		err = out.Chown(Nobody, Nobody)
	}
	cmd := m.Command("bash", "-c", script)
	cmd.Env = append(append(cmd.Env, "SECRET="+m.Secret), env...)
	cmd.Stdout, cmd.Stderr = out, out
	if runErr := cmd.Run(); err != nil || cmd.ProcessState == nil {
		m.t.Fatal(errors.Join(err, runErr))
	}
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // there may be no job
	data, err := os.ReadFile(out.Name())
	if err = errors.Join(err, os.Remove(out.Name())); err != nil {
		m.t.Fatal(err)
	}
	return Result{Output: string(bytes.TrimRight(data, "\n")), Status: cmd.ProcessState.ExitCode()}
}

// Must runs a script that has to succeed, and returns its output.
func (m *Machine) Must(script string, env ...string) string {
	m.t.Helper()
	result := m.Shell("set -e\n"+script, env...)
	if result.Status != 0 {
		m.t.Fatalf("exit %d from:\n%s\n--- output:\n%s", result.Status, strings.TrimSpace(script), result.Output)
	}
	return result.Output
}
