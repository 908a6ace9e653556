package egress

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"supervisor/internal/hostrule"
)

// passOn returns a message as the next reader gets it.
func passOn(h head, in *bufio.Reader, f framing) (*bufio.Reader, error) {
	var wire bytes.Buffer
	out := bufio.NewWriter(&wire)
	_, _ = out.Write(h.bytes())
	return bufio.NewReader(&wire), copyBody(out, in, f)
}

// endsThere checks that a body, as the standard library frames it, is the last of what was sent.
func endsThere(t *testing.T, body io.Reader, wire *bufio.Reader) {
	if _, err := io.Copy(io.Discard, body); err != nil {
		return
	}
	if rest, _ := io.ReadAll(wire); len(rest) > 0 {
		t.Fatalf("%q would be read as the next message", rest)
	}
}

// Another parser refuses what is passed on, or finds the same target and the same end.
func FuzzRequest(f *testing.F) {
	for _, seed := range malformed {
		f.Add(seed)
	}
	f.Add(connectLine("[::1]:1"))
	f.Add(get("http://a.test:81/a?b", "Host: b.test", "Connection: upgrade, host", "Upgrade: a"))
	f.Add(post + "Content-Length: 2\r\n\r\nabc")
	f.Add(post + "Transfer-Encoding: chunked\r\n\r\n1;a\r\na\r\n0\r\nA: b\r\n\r\nc")
	f.Fuzz(func(t *testing.T, text string) {
		in := reader(text)
		r, err := readRequest(in)
		if err != nil {
			return
		}
		if again, err := hostrule.NewTarget(r.target.Host, r.target.Port); err != nil || again != r.target {
			t.Fatalf("the target is %v", r.target)
		}
		wire, err := passOn(r.onward([]*upstream{nil, {}}[len(text)%2]), in, r.bodyFraming())
		if err != nil || r.is("CONNECT") {
			return
		}
		theirs, err := http.ReadRequest(wire)
		if err != nil {
			return
		}
		if named, err := parseAuthority(theirs.Host); err != nil || named != r.target {
			t.Fatalf("%v was judged, and %q is asked for", r.target, theirs.Host)
		}
		endsThere(t, theirs.Body, wire)
	})
}

func FuzzResponse(f *testing.F) {
	f.Add("HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nab")
	f.Add("HTTP/1.0 304\nContent-Length: 1\n\nab")
	f.Add("HTTP/1.1 404 No\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\nb")
	f.Fuzz(func(t *testing.T, text string) {
		in := reader(text)
		r, err := readResponse(in, "GET")
		if err != nil {
			return
		}
		wire, err := passOn(r.onward(false), in, r.bodyFraming)
		if err != nil {
			return
		}
		if theirs, err := http.ReadResponse(wire, nil); err == nil {
			endsThere(t, theirs.Body, wire)
		}
	})
}

func FuzzSOCKS(f *testing.F) {
	f.Add(socksOpening + "\x03\x06a.test\x00\x07")
	f.Add(socksOpening + "\x04" + strings.Repeat("\x01", 18))
	f.Fuzz(func(t *testing.T, text string) {
		in := reader(text)
		readGreeting(in)
		target, reply := readSOCKSRequest(in)
		if again, err := hostrule.ParseTarget(target.String()); (err == nil) != (reply == replySuccess) || again != target {
			t.Fatalf("%v with the reply %d", target, reply)
		}
	})
}

func FuzzExceptions(f *testing.F) {
	f.Add(".a.test,10.0.0.0/8,::1,[::2]:1")
	f.Fuzz(func(t *testing.T, list string) {
		if parseExceptions(strings.Split(list, ",")).has(hostrule.Target{Host: "zzzz", Port: 1}) && !strings.ContainsAny(list, "*zZ") {
			t.Fatal("an entry names a stranger")
		}
	})
}

func FuzzReasonPhrase(f *testing.F) {
	f.Add("a\r\nSet-Cookie: é\xff")
	f.Fuzz(func(t *testing.T, message string) {
		h, err := readHead(reader("HTTP/1.1 403 " + reasonPhrase(message) + "\r\n\r\n"))
		if err != nil || len(h.fields) > 0 {
			t.Fatalf("%+v, %v", h, err)
		}
	})
}
