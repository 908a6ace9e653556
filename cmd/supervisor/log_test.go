package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"supervisor/internal/audit"
	"supervisor/internal/cli"
	"supervisor/internal/recap"
	"supervisor/internal/text"
)

// logHome is a home folder for one test.
type logHome struct {
	*testing.T
	path string
}

func newLogHome(t *testing.T) logHome { return logHome{t, t.TempDir()} }

func (h logHome) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h logHome) file(name string) string { return filepath.Join(h.path, audit.Folder, name) }

// record writes a call and a refusal.
func (h logHome) record(path string) {
	l, err := audit.Open(h.file(""))
	h.must(errors.Join(err, l.Call(audit.Call{ID: 1, Tool: "read_file", Target: path}),
		l.Refusal(audit.Refusal{ID: 1, Op: "read", Path: path, Rule: "secret", Origin: "default.toml:3"}), l.Close()))
}

func (h logHome) edit(change func(string) string) {
	data, err := os.ReadFile(h.file("audit.jsonl"))
	h.must(errors.Join(err, os.WriteFile(h.file("audit.jsonl"), []byte(change(string(data))), 0o600)))
}

func (h logHome) command(args ...string) *exec.Cmd {
	return child(h.T, "log", args, "HOME="+h.path)
}

func (h logHome) run(wantStatus int, args ...string) (stdout, stderr string) {
	h.Helper()
	var out, complaints bytes.Buffer
	cmd := h.command(args...)
	cmd.Stdout, cmd.Stderr = &out, &complaints
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != wantStatus {
		h.Fatalf("log %v: %v, want status %d\n%s%s", args, err, wantStatus, &out, &complaints)
	}
	return out.String(), complaints.String()
}

func (h logHome) want(output string, lines ...string) {
	h.Helper()
	got := strings.FieldsFunc(output, func(r rune) bool { return r == '\n' })
	for i := range max(len(got), len(lines)) {
		if len(got) != len(lines) || !strings.Contains(got[i], lines[i]) || text.Safe(got[i]) != got[i] {
			h.Fatalf("got %q, want %q", got, lines)
		}
	}
}

func TestLogThatDoesNotExist(t *testing.T) {
	h := newLogHome(t)
	out, complaints := h.run(0)
	h.want(out + complaints)
	out, _ = h.run(0, "--verify")
	h.want(out, "is whole (records: 0)")
	if entries, _ := os.ReadDir(h.path); len(entries) > 0 {
		t.Errorf("reading made %v", entries)
	}
}

func TestLogTextStaysText(t *testing.T) {
	h := newLogHome(t)
	h.record("/a\x1b[2J\n\u009b\u202e\xff")
	h.edit(func(s string) string { return s + "\x1b[2J\n{\"v\":7,\"kind\":\"new\u009b\u202e\"}\n" })
	const path, later = `/a\x1b[2J\n\u009b\u202e\xff`, `{"v":7,"kind":"new\u009b\u202e"}`

	out, complaints := h.run(0)
	h.want(out, "#1 read_file "+path, "#1 read '"+path+"' (rule secret, default.toml:3)", later)
	h.want(complaints, "audit.jsonl:3: the line is not a record")
	out, _ = h.run(0, "--json")
	h.want(out, `"kind":"call"`, `"path":"/a\u001b[2J\u000a\u009b\u202e`+"\ufffdff", later)
	out, _ = h.run(0, "--denied")
	h.want(out, "refusal")
}

func TestAReportInJSONStaysText(t *testing.T) {
	h := newLogHome(t)
	const name = "/a\u009b\u202e\x7f"
	l, err := audit.Open(h.file(""))
	h.must(errors.Join(err, l.Start(audit.Start{Command: "run", Workdir: "/"}), l.Refusal(audit.Refusal{Op: "read", Path: name, Rule: "hidden"}), l.Close()))
	out, _ := h.run(0, "--suggest", "--json")
	h.want(out, `"target"`)
	var suggested recap.Suggestion
	if h.must(json.Unmarshal([]byte(out), &suggested)); suggested.Left[0].Target != name {
		t.Error(out)
	}
}

func TestLogVerify(t *testing.T) {
	h := newLogHome(t)
	h.record("/project/.env")
	var v verification
	out, _ := h.run(0, "--verify", "--json")
	h.must(json.Unmarshal([]byte(out), &v))
	out, _ = h.run(0, "--json")
	h.want(out, `"seq":1`, `"hash":"`+v.Head+`"`)
	head := "head: " + v.Head + " (record 2)"

	h.edit(func(s string) string { return s + `{"v":1,"ti` })
	out, _ = h.run(0, "--verify")
	h.want(out, "audit.jsonl:3: the last line is unfinished", "is whole", head)

	h.edit(func(s string) string { return strings.Replace(s, ".env", ".txt", 1) })
	out, _ = h.run(exitNotWhole, "--verify")
	h.want(out, "audit.jsonl:1: the record does not match", "unfinished", "is not whole", head)
}

func TestLogFollow(t *testing.T) {
	h := newLogHome(t)
	cmd := h.command("--follow", "--denied")
	out, err := cmd.StdoutPipe()
	h.must(errors.Join(err, cmd.Start()))
	t.Cleanup(func() { _ = cmd.Wait() })
	lines := bufio.NewScanner(out)
	for _, archive := range []string{"audit-000001.jsonl", "audit-000002.jsonl"} {
		h.record("/before/" + archive)
		lines.Scan()
		h.want(lines.Text(), "/before/"+archive)
		h.must(os.Rename(h.file("audit.jsonl"), h.file(archive)))
	}
}

func TestLogUsage(t *testing.T) {
	h := newLogHome(t)
	for _, args := range [][]string{{"extra"}, {"--verify", "--follow"}, {"--verify", "--denied"}, {"--folow"}} {
		_, complaints := h.run(cli.ExitRefused, args...)
		h.want(complaints, args[len(args)-1])
	}
}
