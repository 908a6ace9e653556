package mcp_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"supervisor/test/mcp/client"
)

func TestBadMessages(t *testing.T) {
	h := newHost(t, ordinary)
	s := h.serve()
	large := strings.Repeat("x", 33<<20)
	for _, c := range []struct {
		line     string
		code, id int // an id of 0 stands for null
	}{
		{`{"jsonrpc":"2.0",`, -32700, 0},
		{"\x00\xff", -32700, 0},
		{`{"jsonrpc":"2.0","id":901,"method":"tools/call","params":{"arguments":{"a":}}}`, -32700, 901},
		{`{} {}`, -32700, 0},
		{strings.Repeat("[", 1<<20), -32700, 0},
		{`[{"jsonrpc":"2.0","id":1,"method":"ping"}]`, -32600, 0},
		{`{"jsonrpc":"2.0","id":{},"method":"ping"}`, -32600, 0},
		{`{"jsonrpc":"1.0","id":902,"method":"ping"}`, -32600, 902},
		{`{"jsonrpc":"2.0","id":903,"method":"nothing"}`, -32601, 903},
		{`{"jsonrpc":"2.0","id":904,"method":"tools/call","params":{"name":"nothing"}}`, -32602, 904},
		{`{"jsonrpc":"2.0","id":905,"method":"tools/call","params":{"name":"bash","arguments":{},"arguments":{"command":"true"}}}`, -32600, 905},
		{`{"jsonrpc":"2.0","id":906,"method":"ping","params":{"a":"` + large + `"}}`, -32600, 906},
		{`{"method":"ping","params":{"a":"` + large + `"},"jsonrpc":"2.0","id":907}`, -32600, 907},
		{`{"jsonrpc":"2.0","id":908,"method":"ping","params":{"a":"` + large[:2<<20] + `"}}`, -32600, 908},
	} {
		s.send([]byte("\r\n" + c.line + "\n"))
		m := s.receive(s.others)
		if m.Error == nil || m.Error.Code != c.code || (m.ID == nil) != (c.id == 0) || m.ID != nil && *m.ID != c.id {
			t.Errorf("%.80q got the id %v and %+v", c.line, m.ID, m.Error)
		}
	}
	running := s.begin("bash", args{"command": "until [ -e go ]; do sleep 0.02; done"})
	s.send(client.Request(running.id, "ping", args{}))
	h.want(s.receive(s.others).Error.Message, "in use")
	h.write("go", "")
	s.await(running)
}

func TestBadArguments(t *testing.T) {
	h := newHost(t, ordinary)
	s := h.serve()
	s.fails("bash", nil, "command is missing")
	s.fails("bash", args{"command": 1}, "command must be a string")
	s.fails("bash", args{"command": " "}, "empty")
	s.fails("bash", args{"command": "a\x00b"}, "NUL")
	s.fails("bash", args{"command": "true", "timeout_seconds": 0}, "at least 1")
	s.fails("read_file", args{"path": "a\x00b"}, "NUL")
	s.fails("read_file", args{"path": ""})
	s.fails("write_file", args{"path": "file"}, "content is missing")
	s.fails("edit", args{"path": "file", "old_string": "a", "new_string": "b", "replaceall": true}, `did you mean "replace_all"`)
	s.fails("grep", args{"pattern": "("})
	s.fails("glob", args{"pattern": "["})
	for arguments, want := range map[string]string{`["true"]`: "must be a JSON object", `{"command":"\ud83d"}`: "not valid Unicode"} {
		h.want(s.await(s.request(func(id int) []byte {
			return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"bash","arguments":%s}}`+"\n", id, arguments)
		})).text, want)
	}
}

func TestOddFiles(t *testing.T) {
	eachSetup(t, func(h *host) {
		h.must(syscall.Mkfifo(h.path("fifo"), 0o666))
		h.write("huge", strings.Repeat("a line of text\n", 10_000))
		h.must(os.Truncate(h.path("huge"), 10<<30))
		h.write("large.png", "\x89PNG\r\n\x1a\n"+strings.Repeat("\x00", 8<<20))
		s := h.serve()
		for _, path := range []string{"fifo", "/dev/zero", "/dev/null"} {
			s.fails("read_file", args{"path": path})
			s.fails("write_file", args{"path": path, "content": "x"})
			s.fails("edit", args{"path": path, "old_string": "a", "new_string": "b"})
			s.fails("grep", args{"path": path, "pattern": "a"})
		}
		h.want(s.ok("read_file", args{"path": "huge", "limit": 2}).text, "a line of text\n", "offset=2")
		s.fails("edit", args{"path": "huge", "old_string": "a", "new_string": "b"})
		s.fails("read_file", args{"path": "large.png"}, "smaller")
		for _, o := range []outcome{
			s.call("read_file", args{"path": "huge", "offset": -1}),
			s.call("read_file", args{"path": "huge", "offset": 20_000}),
			s.call("grep", args{"pattern": "absent"}),
		} {
			h.wantNo(o.text, "more than a minute")
		}
	})
}

func TestClientThatStopsReading(t *testing.T) {
	h := newHost(t, ordinary)
	h.write("file", strings.Repeat("a line of a file that fills the pipe\n", 1500))
	conn := h.connect(h.command("serve"))
	const calls = 20_000
	sent := make(chan int, calls)
	go func() {
		for id := 1; id <= calls; id++ {
			a := args{"path": "file", "limit": 1 + 1500*(1-min(1, id/2000))}
			if _, err := conn.In.Write(client.Call(id, "read_file", a)); err != nil {
				return
			}
			sent <- id
		}
	}()
	for before := -1; before < len(sent); time.Sleep(500 * time.Millisecond) {
		before = len(sent)
	}
	if rss := client.Status(conn.Cmd.Process.Pid, "VmRSS"); len(sent) == calls || rss > 120<<10 {
		t.Errorf("the server took %d calls and holds %d KiB", len(sent), rss)
	}
	for range calls {
		line, err := conn.ReadLine()
		h.must(err)
		h.want(string(line), "fills the pipe")
	}
}
