package swap

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"testing"
	"time"

	"supervisor/internal/hostrule"
	"supervisor/internal/secrets"
	"supervisor/test/network/servers"
)

// recorder returns a handler, and each request as it got it.
func recorder() (http.HandlerFunc, chan string) {
	got := make(chan string, 16)
	return func(_ http.ResponseWriter, r *http.Request) {
		dump, _ := httputil.DumpRequest(r, true) // an empty dump fails the test
		got <- string(dump)
	}, got
}

func basic(text string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(text)) }

func TestOnlyHeadersAreSwapped(t *testing.T) {
	t.Parallel()
	handler, got := recorder()
	r := httpsRig(t, handler)
	w := r.secure()
	for sent, want := range map[string]string{
		"Authorization: Bearer " + placeholder:           "Authorization: Bearer " + value,
		"X-Key: " + placeholder + "," + placeholder:      "X-Key: " + value + "," + value,
		"Authorization: " + basic("me:"+placeholder):     "Authorization: " + basic("me:"+value),
		"Authorization: " + basic(placeholder+":"):       "Authorization: " + basic(value+":"),
		"Authorization: Basic " + placeholder:            "Authorization: Basic " + value,
		"Authorization: " + basic("me:plain"):            "Authorization: " + basic("me:plain"),
		"Authorization: Bearer " + otherPlaceholder:      "Authorization: Bearer " + otherPlaceholder,
		"Proxy-Authorization: Bearer " + placeholder:     "Host: api.test",
		"Authorization: " + basic("a:"+otherPlaceholder): "Authorization: " + basic("a:"+otherPlaceholder),
	} {
		line := fmt.Sprintf("POST /%s?q=%[1]s HTTP/1.1\r\n", placeholder)
		w.ask(fmt.Sprintf("%sHost: api.test\r\n%s\r\nContent-Length: %d\r\n\r\n%s", line, sent, len(placeholder), placeholder))
		seen := <-got
		if !strings.HasPrefix(seen, line) || !strings.HasSuffix(seen, "\n"+placeholder) || !strings.Contains(seen, want+"\r\n") ||
			strings.Count(seen, value) != strings.Count(want, value) {
			t.Errorf("for %q the server got:\n%s", sent, seen)
		}
	}
}

func TestEachEventIsNotedOnce(t *testing.T) {
	t.Parallel()
	r := httpsRig(t, func(http.ResponseWriter, *http.Request) {})
	r.secure().ask("GET / HTTP/1.1\r\nHost: api.test\r\n\r\n")
	r.wantEvents()
	for range 2 {
		r.secure().ask(get("/"))
		r.secure().ask(get("/", "X-Key: "+basic("me:"+otherPlaceholder)))
	}
	r.wantEvents(Event{Secret: "TOKEN", Swapped: true}, Event{Secret: "OTHER"})
}

func TestNotice(t *testing.T) {
	t.Parallel()
	for _, sent := range []string{placeholder, basic("a:" + placeholder), basic("ab:" + placeholder), basic("abc:" + placeholder)} {
		r := newRig(t, "api.test:443", "", nil)
		r.target.Host = "elsewhere.test"
		r.Notice(r.target, []byte("GET / HTTP/1.1\r\nAuthorization: none\r\n"))
		r.wantEvents()
		r.Notice(r.target, []byte("GET / HTTP/1.1\r\nAuthorization: "+sent+"\r\n"))
		r.wantEvents(Event{Secret: "TOKEN"})
		if r.Wants(r.target) || !r.Wants(hostrule.Target{Host: "api.test", Port: 443}) {
			t.Error("it wants the wrong targets")
		}
	}
}

func TestOnlyTheTargetsOwnNameGetsTheSecret(t *testing.T) {
	t.Parallel()
	handler, got := recorder()
	r := httpsRig(t, handler)
	for host, want := range map[string]bool{
		"api.test": true, "API.test.:443": true,
		"front.test": false, "api.test:444": false, "api.test.front.test": false, "[api.test]": false, "localhost": false, "": false,
	} {
		r.secure().ask(strings.Replace(get("/"), "api.test", host, 1))
		if seen := <-got; strings.Contains(seen, value) != want || strings.Contains(seen, placeholder) == want {
			t.Errorf("for %q the server got:\n%s", host, seen)
		}
	}
}

func TestPlainHTTPIsSwappedOnlyTowardLoopback(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		target, host string
		swapped      bool
	}{{"api.test:80", "api.test", false}, {"localhost:8080", "localhost:8080", true}, {"127.0.0.1:8080", "localhost:8080", true}, {"[::1]:80", "[::1]", true}} {
		handler, got := recorder()
		r := newRig(t, c.target, servers.HTTP(t, handler), nil)
		r.plain().ask(strings.Replace(get("/"), "api.test", c.host, 1))
		if seen := <-got; strings.Contains(seen, value) != c.swapped {
			t.Errorf("%s got:\n%s", c.target, seen)
		}
		r.wantEvents(Event{Secret: "TOKEN", Swapped: c.swapped})
	}
}

func TestAServerMustProveItsName(t *testing.T) {
	t.Parallel()
	handler, got := recorder()
	trusted, unknown := servers.NewAuthority(t), servers.NewAuthority(t)
	for server, want := range map[string]string{
		unknown.HTTPS(handler, "api.test"):   "network.authorities",
		trusted.HTTPS(handler, "other.test"): "not api.test",
		servers.HTTP(t, handler):             "check that this port speaks HTTPS",
		"no address":                         "missing port",
	} {
		r := newRig(t, "api.test:443", server, trusted.Pool)
		if answer, body := r.secure().ask(get("/")); answer.StatusCode != http.StatusBadGateway || !strings.Contains(body, want) || len(got) > 0 {
			t.Errorf("got %s %q, want %q", answer.Status, body, want)
		}
		r.wantEvents()
	}
	newRig(t, "api.test:443", trusted.HTTPS(handler, "api.test"), trusted.Pool).secure().ask(get("/"))
	if !strings.Contains(<-got, value) {
		t.Error("the right server got no secret")
	}
}

func TestBadRequestsReachNoServer(t *testing.T) {
	t.Parallel()
	handler, got := recorder()
	r := httpsRig(t, handler)
	for request, want := range map[string]int{
		strings.Replace(get("/"), "GET", "TRACE", 1):          http.StatusMethodNotAllowed,
		get("https://front.test/"):                            http.StatusMisdirectedRequest,
		get("/", "Host: front.test"):                          http.StatusBadRequest,
		get("/", "Content-Length: 1", "Content-Length: 2"):    http.StatusBadRequest,
		get("/", "Transfer-Encoding: gzip"):                   http.StatusBadRequest,
		get("/", "no colon"):                                  http.StatusBadRequest,
		get("/", "X: "+strings.Repeat("x", maxRequestHead)):   http.StatusRequestHeaderFieldsTooLarge,
		get("/" + strings.Repeat("x", 2*maxRequestHead)):      http.StatusRequestHeaderFieldsTooLarge,
		get("https://api.test/"):                              http.StatusOK,
		get("/", "X: "+strings.Repeat("x", maxRequestHead/2)): http.StatusOK,
	} {
		answer, body := r.secure().ask(request)
		if answer.StatusCode != want || (len(got) > 0) != (want == http.StatusOK) {
			t.Errorf("%.80q: got %s %q, want %d", request, answer.Status, body, want)
		}
		if len(got) > 0 {
			<-got
		}
	}
}

func TestAValueCannotBreakAHeader(t *testing.T) {
	t.Parallel()
	due := []secret{{Secret: secretFor(t, "TOKEN", "two lines\r\nof text", placeholder, "api.test")}}
	if _, err := swapHeaders(http.Header{"X-Key": {placeholder}}, due); err == nil || strings.Contains(err.Error(), "two lines") {
		t.Errorf("got %v", err)
	}
	if _, err := swapHeaders(http.Header{"Authorization": {basic("me:" + placeholder)}}, due); err != nil {
		t.Error(err)
	}
}

func TestAShortValueIsRefused(t *testing.T) {
	t.Parallel()
	for text, ok := range map[string]bool{"1234567": false, "12345678": true} {
		if _, err := New(Config{Secrets: []secrets.Secret{secretFor(t, "PIN", text, placeholder, "api.test")}}); (err == nil) != ok {
			t.Errorf("%d bytes: %v", len(text), err)
		}
	}
}

func TestAConnectionIsKeptAndEndsWithTheServers(t *testing.T) {
	t.Parallel()
	w := httpsRig(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/last" {
			w.Header().Set("Connection", "close")
		}
		w.Header().Set("Location", "/moved")
		w.WriteHeader(http.StatusFound)
		fmt.Fprint(w, r.RemoteAddr)
	}).secure()
	redirect, first := w.ask(get("/"))
	if head, _ := w.ask(strings.Replace(get("/"), "GET", "HEAD", 1)); head.ContentLength != int64(len(first)) || redirect.StatusCode != http.StatusFound {
		t.Errorf("got %+v and %+v", redirect, head)
	}
	_, second := w.ask(get("/") + get("/last")) // pipelined
	last, third := w.ask("")
	if _, err := w.in.ReadByte(); first != second || first != third || !last.Close || !errors.Is(err, io.EOF) {
		t.Errorf("came from %s, %s and %s, and ended with %v", first, second, third, err)
	}

	w = scriptedRig(t, "HTTP/1.1 204 No Content\r\n\r\n").secure()
	w.ask(get("/"))
	if _, err := w.in.ReadByte(); !errors.Is(err, io.EOF) {
		t.Errorf("an idle connection ended with %v", err)
	}
}

func TestBodiesStreamBothWaysAtOnce(t *testing.T) {
	t.Parallel()
	w := httpsRig(t, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		piece := make([]byte, 4)
		for {
			if _, err := io.ReadFull(r.Body, piece); err != nil {
				say(w, r.Trailer.Get("Sum"))
				return
			}
			say(w, string(piece))
		}
	}).secure()
	if interim := w.start("POST / HTTP/1.1\r\nHost: api.test\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\nTrailer: Sum\r\n\r\n"); interim.StatusCode != http.StatusContinue {
		t.Fatal(interim.Status)
	}
	answer := w.start("4\r\none\n\r\n")
	expect(t, answer.Body, "one\n")
	say(w, "4\r\ntok_\r\n") // a word that might go on
	expect(t, answer.Body, "tok_")
	say(w, "0\r\nSum: 8\r\n\r\n")
	expect(t, answer.Body, "8")
}

func TestAnEarlyAnswerSurvivesTheUpload(t *testing.T) {
	t.Parallel()
	w := httpsRig(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "too much", http.StatusRequestEntityTooLarge)
	}).secure()
	go say(w, "PUT / HTTP/1.1\r\nHost: api.test\r\nContent-Length: 30000000\r\n\r\n"+strings.Repeat("x", 30_000_000))
	if answer, err := http.ReadResponse(w.in, nil); err != nil || answer.StatusCode != http.StatusRequestEntityTooLarge {
		t.Errorf("got %+v, %v", answer, err)
	}
}

func TestTheServerLearnsThatTheClientLeft(t *testing.T) {
	t.Parallel()
	left := make(chan struct{})
	w := httpsRig(t, func(w http.ResponseWriter, r *http.Request) {
		say(w, "data: one\n\n")
		<-r.Context().Done()
		close(left)
	}).secure()
	expect(t, w.start(get("/")).Body, "data: one\n\n")
	_ = w.Close()
	select {
	case <-left:
	case <-time.After(deadline):
		t.Error("the server still waits")
	}
}

func TestUpgrades(t *testing.T) {
	t.Parallel()
	r := httpsRig(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" || r.Header.Get("Sec-WebSocket-Extensions") != "" {
			return
		}
		conn, in, _ := http.NewResponseController(w).Hijack()
		defer func() { _ = conn.Close() }()
		say(conn, "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n"+r.Header.Get("Authorization"))
		_, _ = io.Copy(conn, in)
	})
	w := r.secure()
	if answer := w.start(get("/", "Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Extensions: permessage-deflate")); answer.StatusCode != http.StatusSwitchingProtocols {
		t.Fatal(answer.Status)
	}
	expect(t, w.in, "Bearer "+placeholder)
	say(w, "\x81\x04ping")
	expect(t, w.in, "\x81\x04ping")
	if answer := r.secure().start(get("/", "Connection: Upgrade", "Upgrade: h2c")); answer.StatusCode != http.StatusOK {
		t.Error(answer.Status)
	}
}

func TestOtherProtocolsAreTunnelled(t *testing.T) {
	t.Parallel()
	echo := func(greeting string) func(net.Conn) {
		return func(conn net.Conn) {
			say(conn, greeting)
			_, _ = io.Copy(conn, conn)
			say(conn, "bye")
		}
	}
	talk := func(w *wire, greeting, first string) {
		expect(t, w.in, greeting)
		say(w, first+placeholder)
		expect(t, w.in, first+placeholder)
		_ = w.Conn.(interface{ CloseWrite() error }).CloseWrite()
		expect(t, w.in, "bye")
	}
	authority := servers.NewAuthority(t)
	config := authority.Config("localhost")
	for _, c := range [][2]string{{"220 ready\r\n", ""}, {"", "SSH-2.0-test\r\n"}, {"", "GET key\r\n"}, {"", "\x00\x00\x00\x08"}, {"", "PRI * HTTP/2.0\r\n"}} {
		talk(newRig(t, "localhost:22", servers.TCP(t, echo(c[0])), nil).plain(), c[0], c[1])
		inside := servers.TCP(t, func(conn net.Conn) {
			if inner := tls.Server(conn, config); inner.Handshake() == nil {
				echo(c[0])(inner)
			}
		})
		talk(newRig(t, "localhost:993", inside, authority.Pool).secure(), c[0], c[1])
	}
}

func TestAClientWithoutHTTP1MeetsTheRealServer(t *testing.T) {
	t.Parallel()
	r := httpsRig(t, func(http.ResponseWriter, *http.Request) {})
	conn := tls.Client(r.plain().Conn, &tls.Config{ServerName: "api.test", RootCAs: r.roots, NextProtos: []string{"h2"}})
	if err := conn.Handshake(); err != nil || conn.ConnectionState().NegotiatedProtocol != "h2" {
		t.Error(err)
	}
}

func TestNobodyWaitsForAServerThatIsNotThere(t *testing.T) {
	t.Parallel()
	if _, err := newRig(t, "localhost:25", "no address", nil).plain().in.ReadByte(); !errors.Is(err, io.EOF) {
		t.Error(err)
	}
}

func TestServeEndsWithItsContext(t *testing.T) {
	t.Parallel()
	r := newRig(t, "localhost:80", "", nil)
	const request = "PUT / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n"
	for _, sent := range []string{"", "\x16\x03", "SSH-2.0-test\r\n", request[:20], request} {
		client, near := net.Pipe()
		far, _ := net.Pipe() // a server that neither reads nor writes
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		go say(client, sent)
		r.Serve(ctx, near, r.target, func(context.Context) (net.Conn, error) { return far, nil })
		cancel()
	}
}
