// Package limits_test meets each limit, under "run" and "serve". Every load is bounded.
//
// With SUPERVISOR_TEST_CGROUP naming a cgroup v2 that hands down its controllers, each test's
// supervisor starts in a child of that, which is delegated to its user. test/hosts sets it.
package limits_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"supervisor/test/harness"
	"supervisor/test/mcp/client"
)

func TestMain(m *testing.M) { harness.Main(m) }

var cgroups = os.Getenv("SUPERVISOR_TEST_CGROUP")

// load is "load.py KIND AMOUNT [SECONDS]". It takes an amount of something, keeps it for a while, and says "done".
const load = `
import mmap, os, sys, threading, time
kind, amount, seconds = sys.argv[1], int(sys.argv[2]), float((sys.argv + [0])[3])
if kind == "memory":
    kept = b"x" * (amount << 20)
elif kind == "shared":
    kept = b"x" * (amount << 20)
    for _ in range(8):
        if os.fork() == 0:
            time.sleep(seconds)
            os._exit(0)
elif kind == "reserve":
    kept = mmap.mmap(-1, amount << 20, mmap.MAP_PRIVATE)
elif kind == "threads":
    threading.stack_size(64 << 10)
    for _ in range(amount):
        try:
            threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
        except RuntimeError:
            # A cgroup has counted the refusal. The watch needs the threads there when it next looks.
            time.sleep(0 if "/supervisor-jail-" in open("/proc/self/cgroup").read() else seconds)
            sys.exit("no more threads")
elif kind == "cpu":
    while time.process_time() < amount:
        pass
time.sleep(seconds)
print("done")
`

type host struct {
	*testing.T
	*harness.Machine
	// cgroup is the delegated one, if there is one.
	cgroup string
}

// each runs a test as both users on both backends, with a user's config.
func each(t *testing.T, config string, test func(*host)) {
	t.Parallel()
	harness.Need(t, "python3")
	for _, setup := range harness.UsersAndBackends {
		t.Run(setup.String(), func(t *testing.T) {
			t.Parallel()
			h := &host{T: t, Machine: harness.New(t, setup)}
			h.Must(`mkdir -p ~/.config/supervisor; echo "$CONFIG" > ~/.config/supervisor/config.toml; echo "$LOAD" > load.py`, "CONFIG="+config, "LOAD="+load)
			if cgroups != "" {
				h.delegate()
			}
			test(h)
		})
	}
}

func (h *host) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

// delegate does what systemd does for Delegate=yes, and checks at the end that the cgroup is as it was.
func (h *host) delegate() {
	h.cgroup = filepath.Join(cgroups, filepath.Base(h.Top))
	h.must(os.Mkdir(h.cgroup, 0o755))
	if user := h.Command("true").SysProcAttr.Credential; user != nil {
		for _, name := range []string{".", "cgroup.procs", "cgroup.threads", "cgroup.subtree_control"} {
			h.must(os.Chown(h.cgroup+"/"+name, int(user.Uid), int(user.Gid)))
		}
	}
	h.Cleanup(func() {
		h.eventually("the supervisor's cgroups are gone", func() bool { return len(h.groups()) == 0 })
		if handed, _ := os.ReadFile(h.cgroup + "/cgroup.subtree_control"); strings.TrimSpace(string(handed)) != "" {
			h.Errorf("the cgroup still hands down %s", handed)
		}
		h.eventually("the cgroup is empty", func() bool { return os.Remove(h.cgroup) == nil })
	})
}

func (h *host) groups() []string {
	found, _ := filepath.Glob(h.cgroup + "/supervisor-*")
	return found
}

func (h *host) eventually(what string, holds func() bool) {
	h.Helper()
	for deadline := time.Now().Add(harness.Timeout); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.Fatal("never happened: " + what)
		}
	}
}

// supervisor prepares the program beneath a shell, so that it is not alone in its cgroup.
func (h *host) supervisor(args ...string) *exec.Cmd {
	cmd := h.Command("sh", append([]string{"-c", `supervisor "$@"; exit $?`, "sh"}, args...)...)
	if h.cgroup != "" {
		folder, err := os.Open(h.cgroup)
		h.must(err)
		h.Cleanup(func() { folder.Close() })
		cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(folder.Fd())
	}
	return cmd
}

// run checks a jailed script's status, and that its output has some parts.
func (h *host) run(script string, status int, parts ...string) {
	h.Helper()
	cmd := h.supervisor("run", "--", "bash", "-c", script)
	out, _ := cmd.CombinedOutput()
	if got := cmd.ProcessState.ExitCode(); got != status || (len(parts) == 0 || status == 0) && strings.Contains(string(out), "limits.") {
		h.Errorf("%s: exit %d, want %d\n%s", script, got, status, out)
	}
	h.want(string(out), parts...)
}

func (h *host) want(text string, parts ...string) {
	h.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			h.Errorf("want %q in:\n%.2000s", part, text)
		}
	}
}

func (h *host) logged(key string) {
	h.Helper()
	log, err := os.ReadFile(h.Home + "/.local/state/supervisor/audit.jsonl")
	h.must(err)
	h.want(string(log[max(0, len(log)-1<<20):]), `"outcome":"`+key+`"`)
}

type server struct {
	*host
	conn *client.Conn
}

func (h *host) serve() server {
	cmd := h.supervisor("serve", "--auto-approve")
	cmd.Stderr = os.Stderr
	conn, err := client.Start(cmd)
	h.must(err)
	h.Cleanup(func() { h.must(conn.Close()) })
	return server{h, conn}
}

// call checks that the whole line of a tool's result has some parts.
func (s server) call(tool string, args client.Args, parts ...string) string {
	s.Helper()
	line, err := s.conn.Exchange(client.Call(1, tool, args))
	if s.must(err); !json.Valid(line) {
		s.Fatalf("not a result: %s", line)
	}
	s.want(string(line), parts...)
	return string(line)
}

func (s server) bash(command string, parts ...string) {
	s.Helper()
	s.call("bash", client.Args{"command": command}, parts...)
}
