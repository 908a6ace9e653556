package mcpserve

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/mark3labs/mcp-go/mcp"
)

func TestScanLiftsTheArguments(t *testing.T) {
	m, f := scan([]byte(`{"params": {"arguments" : { "a":"{x}" , "b":[1]} ,"name":"n"},"method":"tools/call","id":"\u0031"}`))
	if f != nil || string(m.envelope) != `{"params": {"arguments" : {} ,"name":"n"},"method":"tools/call","id":"\u0031"}` {
		t.Fatalf("got %s, %v", m.envelope, f)
	}
	if len(m.arguments) != 2 || string(m.arguments[0].Value) != `"{x}"` || m.arguments[1].Name != "b" {
		t.Errorf("got %q", m.arguments)
	}
	if requestKey(m.id) != requestKey([]byte(`"1"`)) || requestKey(m.id) == requestKey([]byte(`1`)) {
		t.Errorf("the key is %q", requestKey(m.id))
	}
}

func TestScanKeepsEveryLongString(t *testing.T) {
	texts := []string{strings.Repeat("a\"\n", 2000), "short", strings.Repeat("é", 2000), "", strings.Repeat("c", 3000)}
	line := `{"method":"tools/call","params":{"arguments":{"n":1`
	for _, text := range texts {
		quoted, _ := json.Marshal(text)
		line += `,"s": ` + string(quoted)
	}
	m, f := scan([]byte(line + `}},"id":7}`))
	if f != nil || string(m.envelope) != `{"method":"tools/call","params":{"arguments":{}},"id":7}` {
		t.Fatalf("got %s, %v", m.envelope, f)
	}
	for i, want := range texts {
		if a := m.arguments[i+1]; a.Text+unquote(a.Value) != want {
			t.Errorf("string %d differs", i)
		}
	}
}

func FuzzScan(f *testing.F) {
	f.Add([]byte(`{"method":"tools/call","params":{"arguments":{"a":"` + strings.Repeat(`\u00e9\n`, 300) + `","b":"x"}}}`))
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"bash","arguments":{"command":"a\n\ud83d"}}}`))
	f.Add([]byte(`{"method":"notifications/cancelled","params":{"requestId":"x","arguments":[]},"id":"a"} `))
	f.Add([]byte(`[{"id":-0.5e1},`))
	f.Fuzz(func(t *testing.T, line []byte) {
		before := bytes.Clone(line)
		m, refused := scan(line)
		if (refused != nil && refused.Code == mcp.PARSE_ERROR) == json.Valid(line) || !bytes.Equal(line, before) {
			t.Fatalf("%q: %v", before, refused)
		}
		if answer := appendFault(nil, idOfOversized(line[:len(line)/2], line), &fault{}); !json.Valid(answer) {
			t.Fatalf("the answer is %q", answer)
		}
		if refused == nil && !json.Valid(m.envelope) {
			t.Fatalf("the envelope is %q", m.envelope)
		}
		for _, argument := range m.arguments {
			if refused == nil && !json.Valid(argument.Value) {
				t.Fatalf("an argument is %q", argument.Value)
			}
		}
	})
}

func FuzzLines(f *testing.F) {
	f.Add("one\n\n \r\nmuch too long for the limit\ntwo", 0)
	f.Add("x\nnext\n", 3*readSize)
	f.Fuzz(func(t *testing.T, input string, padding int) {
		const limit = 16
		input = strings.Repeat("x", max(0, padding%(4*readSize))) + input
		r := newLineReader(iotest.HalfReader(strings.NewReader(input)), limit)
		for want := range strings.Lines(input) {
			if len(want) <= limit && strings.TrimSpace(want) == "" {
				continue
			}
			got, err := r.next(nil)
			if _, oversized := errors.AsType[*oversizedError](err); oversized != (len(want) > limit) || !oversized && string(got) != want {
				t.Fatalf("got %q, %v; want %.40q", got, err, want)
			}
		}
		if _, err := r.next(nil); !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
	})
}
