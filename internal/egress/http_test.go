package egress

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestEachRequestIsJudgedForItsOwnTarget(t *testing.T) {
	w := newWorld(t, "a.test b.test:80", Config{})
	server := webServer(t, mirror)
	w.servers[public+":80"], w.servers["11.0.0.2:80"] = server, server
	c := w.client().say(get("http://a.test/1", "Host: c.test") + get("http://a.test?2", "Host: A.test:80") + get("http://b.test/%2f//3") + get("http://c.test/", "Host: b.test"))
	c.answer("GET a.test /1 ")
	c.answer("GET A.test:80 /?2 ")
	c.answer("GET b.test /%2f//3 ")
	c.answer("403 supervisor: c.test:80 is not listed; pass --allow-host\nsupervisor: c.test:80 is not listed")
	w.expect("host a.test:80, resolve a.test, dial 11.0.0.1:80, host a.test:80, host b.test:80, resolve b.test, dial 11.0.0.2:80, host c.test:80")
}

// Each case is what the client sends, what the server then reads and sends, and what the client reads.
func TestWhatIsPassedOn(t *testing.T) {
	const head, ok = " HTTP/1.1\r\nHost: a.test\r\n", "HTTP/1.1 200 OK\r\n"
	for name, c := range map[string][4]string{
		"hop-by-hop headers": {
			get("http://a.test/", "Connection: x-hop, upgrade", "X-Hop: 1", "x-end:  2 ", "Proxy-Authorization: a", "Proxy-Connection: a", "TE: trailers", "Upgrade: h2c"),
			"GET /" + head + "x-end: 2\r\n\r\n",
			ok + "Connection: y\r\nY: 1\r\nKeep-Alive: 1\r\nContent-Length: 1\r\n\r\na", ok + "Content-Length: 1\r\n\r\na",
		},
		"a length that Connection names": {
			"PUT http://a.test/ HTTP/1.1\nConnection: content-length\nContent-Length: 02\n\nab", "PUT /" + head + "Content-Length: 2\r\n\r\nab",
			"HTTP/1.1 204\r\n\r\n", "HTTP/1.1 204 \r\n\r\n",
		},
		"chunks and trailers": {
			"PUT http://a.test/ HTTP/1.1\r\nTransfer-Encoding: Chunked\r\n\r\n02;x=y\r\nab\r\n0\r\nSum: 1\r\nHost: b\r\n\r\n",
			"PUT /" + head + "Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\nSum: 1\r\n\r\n",
			ok + "Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n", ok + "Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n",
		},
		"HEAD": {
			"HEAD http://a.test/ HTTP/1.1\r\n\r\n", "HEAD /" + head + "\r\n", ok + "Content-Length: 9\r\n\r\n", ok + "Content-Length: 9\r\n\r\n",
		},
		"HTTP/1.0": {
			"GET http://a.test/ HTTP/1.0\r\n\r\n", "GET / HTTP/1.0\r\nHost: a.test\r\nConnection: close\r\n\r\n",
			"HTTP/1.0 200 OK\r\n\r\nall", ok + "Connection: close\r\n\r\nall",
		},
		"a body that breaks off": {
			get("http://a.test/"), "GET /" + head + "\r\n", ok + "Transfer-Encoding: chunked\r\n\r\n5\r\nab", ok + "Transfer-Encoding: chunked\r\n\r\n5\r\nab",
		},
	} {
		w := newWorld(t, "a.test", Config{})
		w.servers[public+":80"] = rawServer(t, func(s *stream) {
			got := make([]byte, len(c[1]))
			if _, _ = io.ReadFull(s, got); string(got) != c[1] {
				t.Errorf("%s: the server read %q", name, got)
			}
			s.send([]byte(c[2]))
		})
		if got := w.client().say(c[0]).rest(); got != c[3] {
			t.Errorf("%s: the client read %q", name, got)
		}
	}
}

const post = "POST http://a.test/ HTTP/1.1\r\n"

var malformed = []string{
	"\x16\x03\x01\x02\x00", "\x04\x01", "GET\r\n\r\n", "PRI * HTTP/2.0\r\n\r\n", "GET  http://a.test/ HTTP/1.1\r\n\r\n", "GET http://a.test/ HTTP/1.1\r\nA: b",
	get("/", "Host: a.test"), get("https://a.test/"), get("ftp://a.test/"), get("http://"), get("http://a.test:/"), get("http://a.test/\x00"),
	get("http://a.test@b.test/"), get("http://b.test#.a.test/"), get(`http://b.test\.a.test/`), get("http://0x7f.1/"), get("http://bücher.test/"),
	connectLine("a.test"), connectLine("a.test:0"), connectLine("a.test:80/"), connectLine("*.a.test:80"), "CONNECT a.test:80 HTTP/1.1\r\nContent-Length: 1\r\n\r\n",
	post + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", post + "Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
	post + "Content-Length: +1\r\n\r\n", post + "Content-Length: 1, 1\r\n\r\n", post + "Content-Length: 9223372036854775808\r\n\r\n",
	post + "Transfer-Encoding: gzip, chunked\r\n\r\n", post + "Transfer-Encoding : chunked\r\n\r\n", post + "Transfer-Encoding: chun\u212aed\r\n\r\n",
	post + "A: b\r\n Content-Length: 1\r\n\r\n", post + "A: b\rContent-Length: 1\r\n\r\n",
	"POST http://a.test/ HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
}

func TestAMalformedRequestIsRefusedAndTheProxyLivesOn(t *testing.T) {
	w := newWorld(t, "a.test", Config{})
	w.servers[public+":80"] = webServer(t, mirror)
	for _, request := range malformed {
		if got := w.client().say(request).rest(); !strings.HasPrefix(got, "HTTP/1.1 400 ") {
			t.Errorf("%q: got %q", request, got)
		}
	}
	w.client().say(get("http://a.test/", "A: "+strings.Repeat("a", maxHead))).answer("431 ")
	w.expect("")
	for _, chunks := range []string{"1\na\r\n", "1\r\nab\r\n", "0x1\r\n", "-1\r\n", "8000000000000000\r\n", "0\r\nno header\r\n"} {
		w.client().say(post + "Transfer-Encoding: chunked\r\n\r\n" + chunks).answer("400 ")
	}
	w.client().say(get("http://a.test/", "A: "+strings.Repeat("a", maxHead-100))).answer("200 ")
}

func TestAMalformedResponseIsABadGateway(t *testing.T) {
	for _, response := range []string{
		"", "SSH-2.0\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", "HTTP/1.1 101 Unasked\r\n\r\n",
	} {
		w := newWorld(t, "a.test", Config{})
		w.servers[public+":80"] = rawServer(t, func(s *stream) {
			_, _ = readHead(s.in)
			s.send([]byte(response))
		})
		w.client().say(get("http://a.test/")).answer("502 ", "a.test:80")
	}
}

func TestBodiesStreamBothWaysAtOnce(t *testing.T) {
	w := newWorld(t, "a.test", Config{})
	const start = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	w.servers[public+":80"] = rawServer(t, func(s *stream) {
		_, _ = readHead(s.in)
		s.send([]byte("HTTP/1.1 100 Continue\r\n\r\n" + start))
		carry(s, s)
	})
	c := w.client().say(post + "Expect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n").hear("HTTP/1.1 100 Continue\r\n\r\n" + start)
	for _, part := range []string{"2\r\na", "b\r\n", "0\r\n\r\n"} {
		c.say(part).hear(part)
	}
}

func TestAnAnswerOvertakesALongUpload(t *testing.T) {
	w := newWorld(t, "a.test", Config{})
	w.servers[public+":80"] = webServer(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	c := w.client().say(post + "Content-Length: 100000000\r\n\r\n")
	go c.send(make([]byte, 20<<20))
	c.answer("401 ")
}

func TestAnUpgradeBecomesATunnel(t *testing.T) {
	w := newWorld(t, "a.test", Config{})
	const switching = "HTTP/1.1 101 Yes\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
	w.servers[public+":80"] = rawServer(t, func(s *stream) {
		h, _ := readHead(s.in)
		contains(t, string(h.bytes()), "Connection: Upgrade\r\nUpgrade: websocket\r\n")
		s.send([]byte(switching))
		echo(s)
	})
	c := w.client().say(get("http://a.test/", "Connection: keep-alive, Upgrade", "Upgrade: websocket") + "early ").hear(switching + "hello\n")
	contains(t, c.say("late ").rest(), "early late bye\n")
}

func TestAServerMayCloseBetweenRequests(t *testing.T) {
	w := newWorld(t, "a.test", Config{})
	w.servers[public+":80"] = rawServer(t, func(s *stream) {
		h, _ := readHead(s.in)
		fmt.Fprintf(s, "HTTP/1.1 200 %s\r\nContent-Length: 0\r\n\r\n", h.start)
	})
	// Until the proxy has seen the close it hangs up too, and a client tries again.
	for pause := time.Millisecond; pause < patience/2; pause *= 2 {
		c := w.client()
		c.say(get("http://a.test/1")).answer("/1")
		time.Sleep(pause)
		if _, err := c.say(get("http://a.test/2")).in.Peek(1); err == nil {
			c.answer("/2")
			return
		}
	}
	t.Error("the second request never gets a new connection")
}

func TestTheServerLearnsThatTheClientHasLeft(t *testing.T) {
	w := newWorld(t, "a.test", Config{})
	asked, left := make(chan bool), make(chan bool)
	w.servers[public+":80"] = webServer(t, func(_ http.ResponseWriter, r *http.Request) {
		close(asked)
		<-r.Context().Done()
		close(left)
	})
	c := w.client().say(get("http://a.test/"))
	<-asked
	must(t, c.Close())
	select {
	case <-left:
	case <-time.After(patience):
		t.Error("the server still waits")
	}
}
