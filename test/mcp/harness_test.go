// Package mcp_test drives "supervisor serve" from outside, as its clients do.
package mcp_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"supervisor/internal/network"
	"supervisor/test/harness"
	"supervisor/test/mcp/client"
)

type args = client.Args

// patience only turns a hang into a failure.
const patience = time.Minute

// ordinary is the setup of tests that do not depend on the user or the kernel.
var ordinary harness.Setup

// ownUser is the setup of tests that do not start the server as the machine's user.
var ownUser = harness.Setup{Root: os.Geteuid() == 0}

func TestMain(m *testing.M) { harness.Main(m) }

// host is a machine with both of the supervisor's programs in bin.
type host struct {
	*testing.T
	*harness.Machine
	setup harness.Setup
	bin   string
}

func newHost(t *testing.T, setup harness.Setup) *host {
	m := harness.New(t, setup)
	return &host{T: t, Machine: m, setup: m.Setup, bin: filepath.Dir(m.Program)}
}

func eachSetup(t *testing.T, test func(*host)) {
	for _, setup := range harness.Setups {
		t.Run(setup.String(), func(t *testing.T) {
			t.Parallel()
			test(newHost(t, setup))
		})
	}
}

func (h *host) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *host) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(h.Work, name)
}

// temp names a file in /tmp that no other test uses. Without namespaces, all jails share that folder.
func (h *host) temp(name string) string { return "/tmp/" + filepath.Base(h.Top) + "-" + name }

func (h *host) write(name, content string) {
	h.Helper()
	h.must(os.MkdirAll(filepath.Dir(h.path(name)), 0o755))
	h.must(os.WriteFile(h.path(name), []byte(content), 0o644))
}

// read gives nothing for a missing file.
func (h *host) read(name string) string {
	data, _ := os.ReadFile(h.path(name))
	return string(data)
}

func (h *host) want(text string, parts ...string) {
	h.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			h.Errorf("want %q in %.1500q", part, text)
		}
	}
}

func (h *host) wantNo(text string, parts ...string) {
	h.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			h.Errorf("want no %q in %.1500q", part, text)
		}
	}
}

func (h *host) eventually(what string, holds func() bool) {
	h.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.Fatal("never happened: " + what)
		}
	}
}

func (h *host) awaitFile(name string) {
	h.Helper()
	h.eventually(name+" is written", func() bool { return h.read(name) != "" })
}

// command returns the supervisor's command, after giving the test's files to the machine's user.
func (h *host) command(arguments ...string) *exec.Cmd {
	cmd := h.Command(h.bin+"/supervisor", arguments...)
	cmd.Env, cmd.Stderr = append(cmd.Env, "PAGER=less"), new(syncBuffer)
	if user := cmd.SysProcAttr.Credential; user != nil {
		h.must(filepath.WalkDir(h.Top, func(path string, _ fs.DirEntry, _ error) error {
			if err := os.Lchown(path, int(user.Uid), int(user.Gid)); !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return nil // an earlier server of the test's has just removed it
		}))
	}
	return cmd
}

func stderrOf(cmd *exec.Cmd) string { return cmd.Stderr.(*syncBuffer).String() }

func (h *host) auditLog() string { return h.read(h.Home + "/.local/state/supervisor/audit.jsonl") }

type syncBuffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// connect starts a server whose lines the test reads itself.
func (h *host) connect(cmd *exec.Cmd) *client.Conn {
	h.Helper()
	conn, err := client.Start(cmd)
	if err != nil {
		h.Fatal(err, stderrOf(cmd))
	}
	h.Cleanup(func() {
		_ = cmd.Process.Kill() // the test may have ended it
		_ = conn.Close()
		conn.Out.Close()
	})
	return conn
}

// server is a running server that takes concurrent calls.
type server struct {
	*host
	*client.Conn

	sending sync.Mutex
	mu      sync.Mutex
	last    int
	waiting map[int]chan client.Message
	// others gets the messages that answer no waiting call.
	others chan client.Message
}

func (h *host) serve(flags ...string) *server {
	h.Helper()
	return h.start(h.command(append([]string{"serve", "--auto-approve"}, flags...)...))
}

func (h *host) start(cmd *exec.Cmd) *server {
	h.Helper()
	s := &server{host: h, Conn: h.connect(cmd), waiting: map[int]chan client.Message{}, others: make(chan client.Message, 10_000)}
	go func() {
		for {
			line, err := s.ReadLine()
			if err != nil {
				return
			}
			m, _ := client.Parse(line) // a bad line answers nothing, which fails the test
			to := s.others
			s.mu.Lock()
			if m.ID != nil && s.waiting[*m.ID] != nil {
				to = s.waiting[*m.ID]
				delete(s.waiting, *m.ID)
			}
			s.mu.Unlock()
			to <- m
		}
	}()
	return s
}

// said returns its standard error as far as that has been copied, which may lag behind its answers.
func (s *server) said() string { return stderrOf(s.Cmd) }

func (s *server) send(line []byte) {
	s.sending.Lock()
	defer s.sending.Unlock()
	if _, err := s.In.Write(line); err != nil {
		s.Error(err, stderrOf(s.Cmd))
	}
}

// pending is a request that has been sent.
type pending struct {
	id     int
	answer chan client.Message
}

func (s *server) request(line func(id int) []byte) pending {
	s.mu.Lock()
	s.last++
	p := pending{s.last, make(chan client.Message, 1)}
	s.waiting[p.id] = p.answer
	s.mu.Unlock()
	s.send(line(p.id))
	return p
}

func (s *server) begin(tool string, a args) pending {
	return s.request(func(id int) []byte { return client.Call(id, tool, a) })
}

func (s *server) cancel(p pending) {
	s.send(client.Notification("notifications/cancelled", args{"requestId": p.id}))
}

func (s *server) receive(from chan client.Message) client.Message {
	s.Helper()
	select {
	case m := <-from:
		return m
	case <-time.After(patience):
		s.Fatal("no answer; ", stderrOf(s.Cmd))
		return client.Message{}
	}
}

// outcome is a tool's result, with the members of all tools.
type outcome struct {
	text, structured string
	isError          bool

	Stdout, Stderr, Content, Output, Status string
	ReturnCode                              int
	Refusals, Warnings                      []string
	TimedOut                                bool   `json:"timed_out"`
	StdoutFile                              string `json:"stdout_file"`
	ProcessID                               string `json:"process_id"`
}

func (s *server) await(p pending) outcome {
	s.Helper()
	m := s.receive(p.answer)
	if m.Result == nil {
		s.Fatalf("no result: %+v", m.Error)
	}
	o := outcome{text: m.Result.Text(), structured: string(m.Result.StructuredContent), isError: m.Result.IsError}
	if !o.isError {
		s.must(json.Unmarshal(m.Result.StructuredContent, &o))
	}
	return o
}

func (s *server) call(tool string, a args) outcome {
	s.Helper()
	return s.await(s.begin(tool, a))
}

func (s *server) ok(tool string, a args) outcome {
	s.Helper()
	o := s.call(tool, a)
	if o.isError {
		s.Errorf("%s %.200v failed: %s", tool, a, o.text)
	}
	return o
}

// fails wants a tool error that has each of the parts.
func (s *server) fails(tool string, a args, parts ...string) outcome {
	s.Helper()
	o := s.call(tool, a)
	if !o.isError {
		s.Errorf("%s %.200v succeeded: %.500s", tool, a, o.text)
	} else {
		s.want(o.text, parts...)
	}
	return o
}

func (s *server) bash(command string) outcome {
	s.Helper()
	return s.ok("bash", args{"command": command})
}

// isRunning reports whether the jail has a process whose PID is in a file.
func (s *server) isRunning(pidFile string) bool {
	s.Helper()
	return s.bash("kill -0 $(cat "+pidFile+")").ReturnCode == 0
}

func (s *server) initPID() int {
	s.Helper()
	children := slices.DeleteFunc(client.Children(s.Cmd.Process.Pid), func(pid int) bool {
		return strings.HasPrefix(s.read(fmt.Sprintf("/proc/%d/cmdline", pid)), network.CarrierName)
	})
	if len(children) != 1 {
		s.Fatalf("the server has the children %v, and not only its init", children)
	}
	return children[0]
}

// killInit returns once the server has noticed.
func (s *server) killInit() {
	s.Helper()
	s.must(syscall.Kill(s.initPID(), syscall.SIGKILL))
	s.eventually("init is reaped", func() bool { return len(client.Children(s.Cmd.Process.Pid)) == 0 })
}
