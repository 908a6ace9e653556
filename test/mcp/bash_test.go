package mcp_test

import (
	"strings"
	"testing"

	"supervisor/test/mcp/client"
)

func TestBash(t *testing.T) {
	eachSetup(t, func(h *host) {
		s := h.serve("--env", "TERM=chosen")
		o := s.bash(`pwd; echo $PAGER $TERM; cat; echo again >>/dev/stdout; printf 'a\xffb' >&2; exit 3`)
		if o.Stdout != h.Work+"\ncat chosen\nagain\n" || o.Stderr != "a\uFFFDb" || o.ReturnCode != 3 || o.Warnings != nil || o.Refusals != nil {
			h.Errorf("got %+v", o)
		}
		h.want(o.text, o.Stdout, "[stderr]\n"+o.Stderr, "[exit code 3]")
		h.want(s.bash("ls /proc/self/fd").Stdout, "0\n1\n2\n3\n")
		h.wantNo(s.bash("ls /proc/self/fd").Stdout, "4")
		h.want(s.bash("--version").Stderr, "not found")

		h.want(s.ok("write_file", args{"path": h.temp("shared"), "content": "one /tmp"}).text, "only for this session")
		h.want(s.bash("cat "+h.temp("shared")).Stdout, "one /tmp")
		h.want(s.ok("write_file", args{"path": "~/notes", "content": ""}).structured, "only for this session")
		h.wantNo(s.ok("write_file", args{"path": "notes", "content": ""}).text, "session")

		longest := "echo fits #" + strings.Repeat("x", 128<<10-12)
		h.want(s.bash(longest).Stdout, "fits")
		s.fails("bash", args{"command": longest + "x"}, "write_file")
	})
}

func TestLongOutputKeepsBothEndsAndAFile(t *testing.T) {
	eachSetup(t, func(h *host) {
		s := h.serve()
		o := s.bash("seq 200000")
		h.want(o.Stdout, "1\n2\n3\n", "199999\n200000\n", "bytes left out", o.StdoutFile)
		if len(o.text) > 17_000 || s.bash("seq 200000 | cmp - "+o.StdoutFile).ReturnCode != 0 {
			h.Errorf("the text has %d bytes, or %q is not the output", len(o.text), o.StdoutFile)
		}
		h.want(s.ok("read_file", args{"path": o.StdoutFile, "offset": 99_999, "limit": 1}).text, "100000\n", "continue with offset=100000")
		huge := s.bash("yes | head -c 40000000; echo end")
		h.want(huge.Stdout, "the first 16777216 bytes", "y\nend\n")
		h.want(s.bash("stat -c %s "+huge.StdoutFile).Stdout, "16777216")
	})
}

func TestJobOutlivesItsCommand(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.write(".env", "made-up")
		s := h.serve()
		o := s.bash("(until [ -e go ]; do sleep 0.02; done; head -c 1000000 /dev/zero && { cat .env; echo yes >done; }) & echo started")
		h.want(o.text, "started", "still running")
		h.write("go", "")
		h.awaitFile("done")
		h.want(s.ok("glob", args{"pattern": "done"}).structured, "earlier command", ".env", "secret-file")
	})
}

func TestRefusalsComeWithTheirCommand(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.write(".env", "made-up")
		h.write(h.Top+"/outside/file", "made-up")
		s := h.serve()
		o := s.bash("cat .env .env ../outside/file ../outside/absent")
		for _, form := range []string{o.text, o.structured} {
			h.want(form, "rule secret-file", "--add-dir "+h.Top+"/outside", "tell the user")
			h.wantNo(form, "made-up", "refused to read "+h.Top+"/outside/absent")
		}
		h.wantNo(s.bash("true").text, "refused")
	})
}

// timeOut has a command time out after it has set itself up, however slow the machine is.
func (s *server) timeOut(setup string) outcome {
	s.Helper()
	for seconds := 1; ; seconds *= 2 {
		o := s.ok("bash", args{"command": setup + "; echo >set-up; sleep 1000", "timeout_seconds": seconds})
		if !o.TimedOut || s.read("set-up") == "" && seconds > 16 {
			s.Fatalf("got %+v", o)
		} else if s.read("set-up") != "" {
			return o
		}
	}
}

func TestTimeoutAndCancellationEndOneTree(t *testing.T) {
	const runaway = `(setsid bash -c '(trap "" TERM HUP; echo $BASHPID >runaway; exec sleep 1000) &' &) </dev/null &>/dev/null; `
	eachSetup(t, func(h *host) {
		s := h.serve()
		s.bash("sleep 1000 & echo $! >bystander")
		check := func() {
			h.Helper()
			h.awaitFile("runaway")
			h.eventually("the runaway ends", func() bool { return !s.isRunning("runaway") })
			if !s.isRunning("bystander") {
				h.Error("another call's job was killed")
			}
			s.bash("rm runaway")
		}
		o := s.timeOut("rm -f runaway; " + runaway + "until [ -s runaway ]; do sleep 0.02; done; echo so far")
		if o.Stdout != "so far\n" {
			h.Errorf("got %+v", o)
		}
		check()

		p := s.begin("bash", args{"command": runaway + "sleep 1000"})
		h.awaitFile("runaway")
		s.cancel(p)
		check()
		if len(p.answer) > 0 {
			h.Error("a cancelled call was answered")
		}

		// Some clients cancel a call that has succeeded.
		p = s.begin("bash", args{"command": "sleep 1000 & echo $! >late"})
		s.await(p)
		s.cancel(p)
		if !s.isRunning("late") {
			h.Error("a late cancellation killed a job")
		}
	})
}

func TestProgressComesBeforeTheResult(t *testing.T) {
	h := newHost(t, ordinary)
	s := h.serve()
	p := s.request(func(id int) []byte {
		return client.Request(id, "tools/call", args{
			"name": "bash", "arguments": args{"command": "until [ -e go ]; do sleep 0.05; done"}, "_meta": args{"progressToken": "token"},
		})
	})
	m := s.receive(s.others)
	h.want(m.Method+string(m.Params), "notifications/progress", `"progressToken":"token"`)
	h.write("go", "")
	s.await(p)
}

func TestBackgroundProcesses(t *testing.T) {
	eachSetup(t, func(h *host) {
		s := h.serve()
		start := func(command string) string {
			return s.ok("process_start", args{"command": command, "wait_seconds": 100}).ProcessID
		}
		next := func(id string) outcome { return s.ok("process_output", args{"process_id": id, "wait_seconds": 100}) }

		id := start("echo ready; cat; exit 4")
		s.ok("process_write", args{"process_id": id, "text": "hello\n"})
		h.want(next(id).Output, "hello\n")
		s.ok("process_write", args{"process_id": id, "text": "", "close_stdin": true})
		h.want(next(id).text, "completed, exit code 4")
		h.want(s.ok("process_output", args{"process_id": id, "cursor": 0}).Output, "ready\nhello\n")
		s.fails("process_output", args{"process_id": id, "cursor": 99}, "past the end")
		s.fails("process_write", args{"process_id": id, "text": "x"}, "closed")
		s.fails("process_stop", args{"process_id": "p99"}, "process_list")

		id = start(`setsid sleep 1000 &>/dev/null & echo $! >child; trap 'echo goodbye; exit' TERM; echo ready; sleep 1000 & wait`)
		h.want(s.ok("process_stop", args{"process_id": id}).text, "goodbye", "killed")
		h.eventually("the child ends", func() bool { return !s.isRunning("child") })

		id = start("seq 1000000; echo >written; sleep 1000")
		h.awaitFile("written")
		h.want(next(id).text, "no longer kept", "has more")
		h.want(s.ok("process_list", nil).text, "p1 completed", "p2 killed", "p3 running")
	})
}

func TestStopLetsEveryProcessCleanUp(t *testing.T) {
	eachSetup(t, func(h *host) {
		s := h.serve()
		s.ok("process_start", args{"command": `setsid bash -c 'trap "sleep 0.1; echo >cleaned; exit" TERM; echo > up; sleep 100 & wait' > /dev/null 2>&1 &`})
		h.awaitFile("up")
		s.ok("process_stop", args{"process_id": "p1"})
		h.awaitFile("cleaned")
	})
}

func TestTimeoutEndsAProgramThatCannotBeInspected(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.Must(`echo 'long write(int, const void *, unsigned long); int pause(void); int main(void) { write(1, "up", 2); pause(); }' | gcc -static -o opaque -x c -; chmod 111 opaque`)
		s := h.serve()
		s.bash("sleep 1000 > /dev/null 2>&1 & echo $! > other")
		s.timeOut("rm -f up; setsid ./opaque > up & echo $! > pid; until [ -s up ]; do sleep 0.02; done")
		h.eventually("it is gone", func() bool { return !s.isRunning("pid") })
		if !s.isRunning("other") {
			h.Error("another call's job was killed")
		}
	})
}

func TestProcessesAreBounded(t *testing.T) {
	h := newHost(t, ordinary)
	s := h.serve()
	for range 32 {
		s.ok("process_start", args{"command": `trap "" TERM; sleep 1000`})
	}
	s.fails("process_start", args{"command": "true"}, "process_stop")
	stalled := s.begin("process_write", args{"process_id": "p2", "text": strings.Repeat("x", 2<<20)})
	h.want(s.ok("process_stop", args{"process_id": "p1"}).text, "killed")
	for range 40 {
		s.ok("process_start", args{"command": "true", "wait_seconds": 100})
	}
	if rows := strings.Count(s.ok("process_list", nil).text, "\n") + 1; rows != 64 {
		t.Errorf("%d processes are remembered", rows)
	}
	h.want(s.await(stalled).text, "is not reading")
}
