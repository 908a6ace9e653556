package mcp_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"supervisor/internal/filetools"
	"supervisor/internal/session"
)

const leaked = "Qz7Xk2Vw9Jm4Rb8Ty3Hn6Pc1Lf5Gd0Ws"

// serveLeaked starts a server with a secret whose value is also in the workspace.
func serveLeaked(t *testing.T) *server {
	t.Parallel()
	h := newHost(t, ordinary)
	h.write(h.Home+"/.config/supervisor/config.toml", "[secrets.TOKEN]\nfile = \"~/token\"\n")
	h.write(h.Home+"/token", leaked)
	h.write("app.conf", "port=1\ntoken="+leaked+"\n")
	return h.serve("--secret", "TOKEN@example.invalid")
}

func TestACutShowsNoPartOfASecret(t *testing.T) {
	s := serveLeaked(t)
	const half = len(leaked) / 2
	gap := func(n int) string { return strings.Repeat("_", n) }
	s.write("long", gap(session.MaxInlineBytes/2-half)+leaked+gap(100)+leaked+gap(session.MaxInlineBytes/2-half))
	s.write("line", gap(filetools.MaxOutputBytes-half)+leaked)
	s.write("row", gap(500)+leaked+gap(125-half)+"needle"+gap(369-half)+leaked+gap(500))
	s.write("quoted", "a  b"+gap(596-half)+leaked)
	page := s.ok("process_start", args{"command": fmt.Sprintf("tail -1 app.conf | head -c %d; read; tail -c %d app.conf", 6+half, half+1), "wait_seconds": 60})
	s.ok("process_write", args{"process_id": page.ProcessID, "text": "\n"})
	for name, o := range map[string]outcome{
		"bash": s.bash("cat long"), "read_file": s.ok("read_file", args{"path": "line"}), "grep": s.ok("grep", args{"pattern": "needle"}),
		"edit":       s.fails("edit", args{"file_path": "quoted", "old_string": "a b", "new_string": "c"}),
		"first page": page, "next page": s.ok("process_output", args{"process_id": page.ProcessID, "wait_seconds": 60}),
	} {
		both := strings.ReplaceAll(o.text+o.structured, "_", "")
		if !strings.Contains(both, "[secret TOKEN]") || strings.Contains(both, leaked[:6]) || strings.Contains(both, leaked[len(leaked)-6:]) {
			t.Errorf("%s: %s", name, both)
		}
	}
}

func TestWrappedBase64LeavesBothFormsOfAResult(t *testing.T) {
	s := serveLeaked(t)
	o := s.bash("{ printf %42s; tail -c 33 app.conf; } | base64")
	s.want(o.Stdout, "[secret TOKEN]")
	s.wantNo(o.text+o.structured, base64.StdEncoding.EncodeToString([]byte(leaked))[:12])
}

func TestARedactedFileIsNotWrittenBack(t *testing.T) {
	s := serveLeaked(t)
	read := s.ok("read_file", args{"path": "app.conf"})
	s.want(strings.Join(read.Warnings, " "), "[secret TOKEN] is shown in place")
	s.fails("write_file", args{"path": "app.conf", "content": read.Content + "new=1\n"}, "would lose")
	s.fails("edit", args{"file_path": "app.conf", "old_string": "port=1", "new_string": read.Content}, "would lose")
	s.ok("edit", args{"file_path": "app.conf", "old_string": "port=1", "new_string": "port=2"})
	s.want(s.read("app.conf"), "port=2\ntoken="+leaked+"\n")
}
