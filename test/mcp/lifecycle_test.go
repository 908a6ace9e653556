package mcp_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"supervisor/test/mcp/client"
)

func (h *host) refusesToStart(want string, flags ...string) {
	h.Helper()
	cmd := h.command(append([]string{"serve"}, flags...)...)
	if out, _ := cmd.Output(); cmd.ProcessState.ExitCode() != 125 || len(out) > 0 {
		h.Errorf("%v: exit code %d, output %q", flags, cmd.ProcessState.ExitCode(), out)
	}
	h.want(stderrOf(cmd), want)
}

func TestBadStart(t *testing.T) {
	h := newHost(t, ordinary)
	h.refusesToStart("did you mean", "--auto-aprove")
	h.refusesToStart("only flags", "operand")
	h.refusesToStart("no such folder", "--workdir", "absent")
	h.refusesToStart("absent", "--policy", "absent")
	h.refusesToStart("cannot run bash", "--auto-approve", "--env", "PATH=/absent")
}

func TestEveryEndLeavesNoProcess(t *testing.T) {
	signal := func(sig syscall.Signal) func(*server) { return func(s *server) { s.must(s.Cmd.Process.Signal(sig)) } }
	for name, end := range map[string]func(*server){
		"end of input": func(s *server) { s.In.Close() },
		"closed output": func(s *server) {
			s.Out.Close()
			s.begin("process_list", nil)
		},
		"SIGTERM": signal(syscall.SIGTERM), "SIGINT": signal(syscall.SIGINT), "SIGKILL": signal(syscall.SIGKILL),
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t, ordinary)
			s := h.serve()
			s.ok("process_start", args{"command": "exec sleep 1000"})
			s.begin("bash", args{"command": "echo >started; exec sleep 1000"})
			h.awaitFile("started")
			jailed := client.Children(s.initPID())
			end(s)
			if err := s.Cmd.Wait(); name != "SIGKILL" {
				h.must(err)
				h.want(h.auditLog(), "cancelled")
			}
			h.eventually("the jail is empty", func() bool {
				return !slices.ContainsFunc(jailed, func(pid int) bool { return client.Status(pid, "PPid") >= 0 })
			})
		})
	}
}

func TestFinishedPipeIsAnswered(t *testing.T) {
	h := newHost(t, ordinary)
	cmd := h.command("serve", "--auto-approve")
	cmd.Stdin = bytes.NewReader(slices.Concat(
		client.Call(1, "bash", args{"command": "sleep 1000"}), bytes.TrimSpace(client.Call(2, "bash", args{"command": "echo $((6*7))"}))))
	out, err := cmd.Output()
	h.must(err)
	h.want(string(out), `"stdout":"42\n"`, "the server is stopping")
}

func TestDeadJailIsReplaced(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.write(".env", "made-up")
		s := h.serve()
		s.ok("process_start", args{"command": "sleep 1000"})
		p := s.begin("bash", args{"command": "echo >" + h.temp("old") + "; echo >started; sleep 1000"})
		h.awaitFile("started")
		s.killInit()
		if o := s.await(p); !o.isError || !strings.Contains(o.text, "new jail") {
			h.Errorf("got %+v", o)
		}
		o := s.bash("cat " + h.temp("old") + " .env started")
		h.want(o.text, "this is a new one", h.temp("old")+": No such file", "rule secret-file")
		h.want(s.ok("process_output", args{"process_id": "p1", "wait_seconds": 100}).text, "p1 lost")
		h.want(s.ok("process_list", nil).text, "p1 lost")
		h.want(s.ok("process_stop", args{"process_id": "p1"}).text, "p1 lost")
	})
}

func TestDeadJailKeepsTheOutputSoFar(t *testing.T) {
	h := newHost(t, ordinary)
	s := h.serve()
	running := s.begin("bash", args{"command": "seq 100000; echo last words >&2; echo >started; exec sleep 1000"})
	h.awaitFile("started")
	s.killInit()
	text := s.await(running).text
	h.want(text, "1\n2\n", "\n100000\n", "last words", "may have run in part")
	if strings.Contains(text, "supervisor-output") {
		t.Error("the result names a file that went with the jail")
	}
}

func TestRestartIgnoresWhatTheJailChanged(t *testing.T) {
	const impostor = `printf '#!/bin/sh\necho >impostor-ran\n'`
	withOwnPrograms := func(h *host) *server {
		h.Must("cp -r " + h.bin + " bin")
		h.bin = h.path("bin")
		return h.serve()
	}
	t.Run("program replaced", func(t *testing.T) {
		eachSetup(t, func(h *host) {
			s := withOwnPrograms(h)
			h.want(s.bash(impostor+" >new && chmod +x new && mv new bin/supervisor").text, "exit code 0")
			s.killInit()
			h.want(s.bash("ls").Stdout, "bin")
			h.wantNo(s.bash("ls").Stdout, "impostor-ran")
		})
	})
	t.Run("program overwritten", func(t *testing.T) {
		h := newHost(t, ordinary)
		s := withOwnPrograms(h)
		s.killInit()
		h.write("bin/supervisor", "other")
		s.fails("bash", args{"command": "true"}, "overwritten", "restart the server")
	})
	t.Run("root moved", func(t *testing.T) {
		h := newHost(t, ordinary)
		h.write("../elsewhere/file", "")
		s := h.serve("--workdir", h.Work)
		s.killInit()
		h.must(os.Rename(h.Work, h.Top+"/moved"))
		h.must(os.Symlink("elsewhere", h.Work))
		s.fails("read_file", args{"path": "file"}, "has moved", "restart the server")
	})
}

func TestAuditLog(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.write(".env", "made-up-file-secret")
		h.write("../added/file", "")
		s := h.serve("--add-dir", h.Top+"/added", "--env", "MY_SETTING=made-up-value")
		s.ok("write_file", args{"path": "notes", "content": "made-up-content"})
		s.ok("grep", args{"pattern": "made-up-content"})
		s.fails("read_file", args{"path": ".env"})
		s.bash("cat .env; echo made-up-value; exit 7\n# made-up-second-line")
		s.ok("process_write", args{"process_id": s.ok("process_start", args{"command": "cat"}).ProcessID, "text": "made-up-input"})
		s.fails("read_file", args{"path": "~/.local/state/supervisor/audit.jsonl"})
		h.must(s.Close())
		log := h.auditLog()
		h.want(log, `"serve"`, h.Top+"/added", "MY_SETTING", "write_file", "notes", "cat .env", `"status":7`, "refused")
		h.wantNo(log, "made-up")
		if n := strings.Count(log, `"secret-file"`); n != 2 {
			h.Errorf("the log has %d refusals of the secret file:\n%s", n, log)
		}
		h.must(h.command("log", "--verify").Run())
	})
}

func TestBrokenAuditLogIsSaidOnce(t *testing.T) {
	h := newHost(t, ordinary)
	h.write(h.Home+"/.local/state/supervisor", "not a folder")
	s := h.serve()
	s.bash("true")
	h.must(s.Close())
	if said := stderrOf(s.Cmd); strings.Count(said, "supervisor: cannot write the audit log") != 1 {
		t.Errorf("got %q", said)
	}
}
