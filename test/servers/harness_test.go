// Package servers_test starts MCP servers through "supervisor serve", and looks at their jails from inside.
package servers_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"supervisor/test/harness"
	"supervisor/test/mcp/client"
)

type args = client.Args

// patience only turns a hang into a failure.
const patience = time.Minute

func TestMain(m *testing.M) { harness.Main(m) }

// host is a machine with the probe in $TOP/bin.
type host struct {
	*testing.T
	*harness.Machine
}

func newHost(t *testing.T, setup harness.Setup) *host {
	t.Parallel()
	harness.Need(t, "/usr/bin/python3")
	h := &host{T: t, Machine: harness.New(t, setup)}
	probe, err := os.ReadFile("testdata/probe.py")
	h.must(err)
	h.write("bin/probe", string(probe))
	return h
}

// ordinary is for tests that do not depend on the user or the backend.
func ordinary(t *testing.T) *host { return newHost(t, harness.Setup{}) }

func everywhere(t *testing.T, test func(*host)) {
	t.Parallel()
	t.Run("user", func(t *testing.T) { test(newHost(t, harness.Setup{})) })
	t.Run("root", func(t *testing.T) { test(newHost(t, harness.Setup{Root: true})) })
	t.Run("seccomp", func(t *testing.T) { test(newHost(t, harness.Setup{Backend: harness.Seccomp})) })
}

func (h *host) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

// write makes a file beneath $TOP, as the machine's user. In its content, $TOP is replaced.
func (h *host) write(name, content string) {
	h.Helper()
	h.Must(`cd "$TOP"; mkdir -p "$(dirname "$NAME")"; printf %s "$CONTENT" > "$NAME"; chmod 755 "$NAME"`,
		"NAME="+name, "CONTENT="+strings.ReplaceAll(content, "$TOP", h.Top))
}

func (h *host) configure(parts ...string) {
	h.Helper()
	h.write("home/.config/supervisor/config.toml", strings.Join(parts, "\n")+"\n")
}

// server returns the table of a server. Tests run under load, so it has time to start.
func server(name string, keys ...string) string {
	return fmt.Sprintf("[[mcp_servers]]\nname = %q\nstartup_timeout_sec = 120\ntool_timeout_sec = 120\n%s\n", name, strings.Join(keys, "\n"))
}

func probe(name string, keys ...string) string {
	return server(name, append(keys, `command = "$TOP/bin/probe"`)...)
}

// fileSecret stores a made-up value, and returns the table that names its source.
func (h *host) fileSecret(name, value string) string {
	h.write("keys/"+name, value)
	return fmt.Sprintf("[secrets.%s]\nfile = \"$TOP/keys/%[1]s\"\n", name)
}

// session is one "supervisor serve".
type session struct {
	*host
	conn   *client.Conn
	errors string
}

func (h *host) serve(flags ...string) *session {
	h.Helper()
	cmd := h.Command(h.Program, append([]string{"serve", "--auto-approve"}, flags...)...)
	s := &session{host: h, errors: filepath.Join(h.TempDir(), "errors")}
	file, err := os.OpenFile(s.errors, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	h.must(err)
	defer file.Close()
	cmd.Stderr = file
	if s.conn, err = client.Start(cmd); err != nil {
		h.Fatalf("%v: %s", err, s.said())
	}
	h.Cleanup(func() {
		if s.close(); h.Failed() {
			h.Logf("serve said:\n%s", s.said())
		}
	})
	return s
}

func (s *session) close() { _ = s.conn.Close() } // a test may have ended it

// said returns its standard error so far.
func (s *session) said() string {
	data, _ := os.ReadFile(s.errors)
	return string(data)
}

func (s *session) awaitSaid(part string) {
	s.Helper()
	harness.Await(s, s.said, part)
}

// denied returns the log's refusals so far. A server's warden logs one while the server's answer is already on its way.
func (h *host) denied() string { return h.Must("supervisor log --denied") }

// try returns a call's text, or that of its error.
func (s *session) try(tool string, with args) (text string, ok bool) {
	s.Helper()
	result, err := s.conn.Use(tool, with)
	s.must(err)
	return result.Text(), !result.IsError
}

func (s *session) call(tool string, with args) string {
	s.Helper()
	text, ok := s.try(tool, with)
	if !ok {
		s.Fatalf("%s %v: %s", tool, with, text)
	}
	return text
}

func (s *session) command(script string) args {
	return args{"command": strings.NewReplacer("$TOP", s.Top, "$WORK", s.Work).Replace(script)}
}

// can runs a script in a probe's jail, which has to succeed.
func (s *session) can(server, script string) string {
	s.Helper()
	return strings.TrimSpace(s.call(server+"_sh", s.command("set -e\n"+script)))
}

// cannot runs scripts that each have to fail, in a probe that works.
func (s *session) cannot(server string, scripts ...string) {
	s.Helper()
	for _, script := range scripts {
		if out := s.can(server, "if ("+script+"); then echo succeeded; fi"); strings.HasSuffix(out, "succeeded") || strings.Contains(out, s.Secret) {
			s.Errorf("%s can run %s: %s", server, script, out)
		}
	}
}
