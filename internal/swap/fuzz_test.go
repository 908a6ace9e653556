package swap

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"supervisor/internal/hostrule"
	"supervisor/internal/secrets"
)

func FuzzClassify(f *testing.F) {
	for _, seed := range []string{get("/"), "\x16\x03\x01", "SSH-2.0-test\r\n", "GET key\r\n", "GET /\r\r\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, start []byte) {
		start = start[:min(len(start), 500)]
		for end := range start {
			if early := classify(start[:end]); early != undecided && early != classify(start) {
				t.Fatalf("%q is judged differently from %q", start[:end], start)
			}
		}
	})
}

// However a stream is split, the scrubber gives what scrub gives for the whole.
func FuzzScrubber(f *testing.F) {
	f.Add("a ", " b", []byte{1, 7, 3})
	f.Add(value[:9], basic("x:"+value), []byte{40})
	all := spellings(value, placeholder)
	f.Fuzz(func(t *testing.T, before, after string, sizes []byte) {
		stream := []byte(before + value + after)
		var out bytes.Buffer
		s, rest := newScrubber(&out, all, false), stream
		for _, size := range sizes {
			piece := min(int(size), len(rest))
			say(s, string(rest[:piece]))
			rest = rest[piece:]
		}
		say(s, string(rest))
		scrub(stream, all)
		if err := s.Close(); err != nil || !bytes.Equal(out.Bytes(), stream) || bytes.Contains(stream, []byte(value)) {
			t.Fatalf("got %q, want %q", &out, stream)
		}
	})
}

// Whatever a client sends, a server reads one request, and finds the value only in headers under its own name.
func FuzzRequest(f *testing.F) {
	f.Add(get("/"))
	f.Add(get("https://api.test/"+placeholder, "X: "+basic("a:"+placeholder), "Host : front.test"))
	f.Add(get("/", "Transfer-Encoding: chunked", "Content-Length: 3", "Trailer: X") + "1\r\na\r\n0\r\nX: " + placeholder + "\r\n\r\n")
	s, err := New(Config{Secrets: []secrets.Secret{secretFor(f, "TOKEN", value, placeholder, "api.test")}})
	if err != nil {
		f.Fatal(err)
	}
	c := &connection{Swapper: s, target: hostrule.Target{Host: "api.test", Port: 443}, encrypted: true}
	f.Fuzz(func(t *testing.T, sent string) {
		parsed, err := http.ReadRequest(bufio.NewReader(strings.NewReader(sent)))
		if err != nil || strings.Contains(sent, value) {
			return
		}
		var out bytes.Buffer
		r, refused := c.prepare(parsed)
		if refused != nil || r.send(&out) != nil {
			return
		}
		written, in := out.String(), bufio.NewReader(&out)
		got, err := http.ReadRequest(in)
		if err != nil {
			t.Fatalf("%v in %q", err, written)
		}
		body, err := io.ReadAll(got.Body)
		host := strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(got.Host), "443"), ":"), ".")
		if err != nil || in.Buffered()+out.Len() > 0 || strings.Contains(got.RequestURI+string(body), value) ||
			(strings.Contains(written, value) && host != "api.test") {
			t.Fatalf("%v in %q", err, written)
		}
	})
}

// stream is a connection that reads some text and keeps what is written.
type stream struct {
	net.Conn
	in  io.Reader
	out bytes.Buffer
}

func (s *stream) Read(data []byte) (int, error)  { return s.in.Read(data) }
func (s *stream) Write(data []byte) (int, error) { return s.out.Write(data) }
func (s *stream) Close() error                   { return nil }

// Whatever a server answers, the client does not get the value.
func FuzzAnswer(f *testing.F) {
	f.Add("HTTP/1.1 200 OK\r\nX: ", "\r\n\r\n", false)
	f.Add("HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n22\r\n", "\r\n0\r\n\r\n", false)
	f.Add("HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n"+gzipped(value), "", true)
	all := spellings(value, placeholder)
	f.Fuzz(func(t *testing.T, before, after string, gzipped bool) {
		client, server := &stream{in: strings.NewReader("")}, &stream{in: strings.NewReader(before + value + after)}
		exchange{method: http.MethodGet, gzipped: gzipped, spellings: all}.relayAnswer(newPeer(client), newPeer(server))
		if strings.Contains(client.out.String(), value) {
			t.Fatalf("the client got %q", &client.out)
		}
	})
}
