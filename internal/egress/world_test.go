package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"supervisor/internal/hostrule"
)

// A world is a proxy whose names and addresses are made up. Each leads to a server of the test on loopback, or nowhere.
type world struct {
	*Proxy
	t       testing.TB
	rules   hostrule.Rules
	names   map[string]string
	servers map[string]string
	address string
	// piped has the servers of a world in a bubble, and is otherwise nil.
	piped map[string]func(*stream)

	mu     sync.Mutex
	events []string
	// asked has the addresses that a person would hear of.
	asked []netip.Addr
}

// patience only turns a hang into a failure.
const patience = time.Minute

// public stands for an address on the Internet. It is never dialled.
const public = "11.0.0.1"

func newWorld(t testing.TB, allow string, config Config) *world {
	w := &world{t: t, names: map[string]string{"a.test": public, "b.test": "11.0.0.2"}, servers: map[string]string{}}
	for _, text := range strings.Fields(allow) {
		rule, err := hostrule.ParseAllow(text, "")
		must(t, err)
		w.rules.Allow = append(w.rules.Allow, rule)
	}
	config.Gate = w
	w.Proxy = New(config)
	w.Resolve = func(_ context.Context, name string) (found []netip.Addr, _ error) {
		w.note("resolve", name)
		for _, address := range strings.Fields(w.names[name]) {
			found = append(found, netip.MustParseAddr(address))
		}
		return found, nil
	}
	connect := w.Connect
	w.Connect = func(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
		w.note("dial", address)
		if serve := w.piped[address.String()]; serve != nil {
			return pipeTo(serve), nil
		}
		switch server := w.servers[address.String()]; server {
		case "":
			return nil, errors.New("nothing listens")
		case "silent":
			<-ctx.Done()
			return nil, ctx.Err()
		default:
			return connect(ctx, netip.MustParseAddrPort(server))
		}
	}
	return w
}

// inBubble runs a test on a made-up clock, which the machine's load does not move. Its connections are pipes.
func inBubble(t *testing.T, allow string, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, allow, Config{})
		w.piped = map[string]func(*stream){}
		test(w)
	})
}

func pipeTo(serve func(*stream)) net.Conn {
	near, far := net.Pipe()
	go func() {
		serve(newStream(far))
		_ = far.Close()
	}()
	return near
}

// takes is for a world in a bubble.
func (w *world) takes(want time.Duration, step func()) {
	w.t.Helper()
	began := time.Now()
	if step(); time.Since(began) != want {
		w.t.Errorf("it took %v, want %v", time.Since(began), want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (w *world) note(what string, about any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events = append(w.events, fmt.Sprint(what, " ", about))
}

// expect compares what has happened since it was last called.
func (w *world) expect(want string) {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if got := strings.Join(w.events, ", "); got != want {
		w.t.Errorf("happened: %s\nwant:     %s", got, want)
	}
	w.events = nil
}

func (w *world) Host(_ context.Context, target hostrule.Target) error {
	w.note("host", target)
	if allowed, _ := w.rules.Judge(target); !allowed {
		return fmt.Errorf("%s is not listed; pass --allow-host", target)
	}
	return nil
}

func (w *world) Allows(_ context.Context, target hostrule.Target, address netip.Addr) bool {
	w.note("address", address)
	allowed, _ := w.rules.JudgeAddress(target, address)
	return allowed
}

func (w *world) Address(_ context.Context, target hostrule.Target, address netip.Addr) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.asked = append(w.asked, address)
	if allowed, _ := w.rules.JudgeAddress(target, address); !allowed {
		return fmt.Errorf("%s is not public\r\nX: \x1b[2Jé", address)
	}
	return nil
}

// listen runs a function on a new listener until the test ends, and checks that it then returns.
func listen(t testing.TB, serve func(context.Context, net.Listener) error) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	ended := make(chan error, 1)
	go func() { ended <- serve(t.Context(), listener) }()
	t.Cleanup(func() {
		select {
		case err := <-ended:
			must(t, err)
		case <-time.After(patience):
			t.Error("a listener outlives its context")
		}
	})
	return listener.Addr().String()
}

func rawServer(t testing.TB, serve func(*stream)) string {
	return listen(t, func(ctx context.Context, l net.Listener) error {
		// The wrapper keeps the host's congestion control, as any other server has.
		return accept(ctx, struct{ net.Listener }{l}, 1<<20, func(_ context.Context, s *stream) { serve(s) }, nil)
	})
}

// echo speaks first, and says something more after the client's end.
func echo(s *stream) {
	s.send([]byte("hello\n"))
	_, _ = io.Copy(s.Conn, s.Conn)
	s.send([]byte("bye\n"))
}

func webServer(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// mirror answers with what it was asked.
func mirror(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "%s %s %s %v %s", r.Method, r.Host, r.RequestURI, r.Header, body)
}

func (w *world) start() string {
	if w.address == "" {
		w.address = listen(w.t, w.Serve)
	}
	return w.address
}

type client struct {
	*stream
	t testing.TB
}

func connectTo(t testing.TB, address string) client {
	conn, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	return client{newStream(conn), t}
}

func (w *world) client() client {
	if w.piped == nil {
		return connectTo(w.t, w.start())
	}
	conn := pipeTo(func(s *stream) { w.serveClient(w.t.Context(), s) })
	w.t.Cleanup(func() { _ = conn.Close() })
	return client{newStream(conn), w.t}
}

func (c client) say(text string) client {
	c.t.Helper()
	_, err := io.WriteString(c, text)
	must(c.t, err)
	return c
}

func (c client) hear(want string) client {
	c.t.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(c, got); string(got) != want {
		c.t.Fatalf("heard %q, %v; want %q", got[:n], err, want)
	}
	return c
}

// rest ends the client's side, and returns all that still comes.
func (c client) rest() string {
	c.t.Helper()
	_ = c.CloseWrite()
	all, err := io.ReadAll(c)
	must(c.t, err)
	return string(all)
}

// answer reads a response with the standard library's parser, and checks that its status and body hold some texts.
func (c client) answer(want ...string) *http.Response {
	c.t.Helper()
	r, err := http.ReadResponse(c.in, nil)
	must(c.t, err)
	body, err := io.ReadAll(r.Body)
	must(c.t, err)
	contains(c.t, r.Status+"\n"+string(body), want...)
	return r
}

func contains(t testing.TB, got string, want ...string) {
	t.Helper()
	for _, part := range want {
		if !strings.Contains(got, part) {
			t.Errorf("%.500q lacks %q", got, part)
		}
	}
}

func get(url string, headers ...string) string {
	return strings.Join(append([]string{"GET " + url + " HTTP/1.1"}, headers...), "\r\n") + "\r\n\r\n"
}

func connectLine(target string) string { return "CONNECT " + target + " HTTP/1.1\r\n\r\n" }

func reader(text string) *bufio.Reader { return bufio.NewReader(strings.NewReader(text)) }
