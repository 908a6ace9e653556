package swap

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"supervisor/internal/egress"
	"supervisor/internal/hostrule"
	"supervisor/internal/secrets"
	"supervisor/test/network/servers"
)

var _ egress.Interceptor = (*Swapper)(nil)

const (
	value            = "tok_madeUpValue0123456789abcdefXYZ"
	placeholder      = "tok_StandInForIt9876543210zyxwvuts"
	otherValue       = "key-another-made-up-value"
	otherPlaceholder = "key-qwertyu-iopa-sd-fghjk"

	// deadline ends a test that hangs. It is not a measure of speed.
	deadline = time.Minute
)

// rig is a Swapper between a port of its own and one server.
type rig struct {
	*Swapper
	t       testing.TB
	target  hostrule.Target
	address string
	trusted *x509.CertPool

	eventsMu sync.Mutex
	events   []Event
}

func secretFor(t testing.TB, name, value, placeholder, host string) secrets.Secret {
	rule, err := hostrule.Parse(host, "a test")
	if err != nil {
		t.Fatal(err)
	}
	return secrets.Secret{Name: name, Value: secrets.New(value), Placeholder: placeholder, Hosts: []hostrule.Rule{rule}}
}

// newRig leads target to the server at an address. TOKEN is for the target, and OTHER for another host.
func newRig(t testing.TB, target, server string, roots *x509.CertPool) *rig {
	t.Helper()
	r := &rig{t: t, trusted: x509.NewCertPool()}
	var err error
	if r.target, err = hostrule.ParseTarget(target); err != nil {
		t.Fatal(err)
	}
	r.Swapper, err = New(Config{
		Secrets: []secrets.Secret{secretFor(t, "TOKEN", value, placeholder, target), secretFor(t, "OTHER", otherValue, otherPlaceholder, "other.test")},
		Roots:   roots,
		Note: func(event Event) {
			r.eventsMu.Lock()
			defer r.eventsMu.Unlock()
			r.events = append(r.events, event)
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	r.trusted.AppendCertsFromPEM(r.Authority())
	r.address = servers.TCP(t, func(client net.Conn) {
		r.Serve(t.Context(), client, r.target, func(ctx context.Context) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", server)
		})
	})
	return r
}

// httpsRig has a handler serve https://api.test.
func httpsRig(t testing.TB, handler http.HandlerFunc) *rig {
	authority := servers.NewAuthority(t)
	return newRig(t, "api.test:443", authority.HTTPS(handler, "api.test"), authority.Pool)
}

// scriptedRig has https://api.test read one request, write some bytes and hang up.
func scriptedRig(t testing.TB, answer string) *rig {
	authority := servers.NewAuthority(t)
	config := authority.Config("api.test")
	return newRig(t, "api.test:443", servers.TCP(t, func(conn net.Conn) {
		inner := tls.Server(conn, config)
		if _, err := http.ReadRequest(bufio.NewReader(inner)); err == nil {
			say(inner, answer)
		}
		_ = inner.Close()
	}), authority.Pool)
}

func say(w io.Writer, text string) {
	_, _ = io.WriteString(w, text) // the reader's check tells
	if flusher, ok := w.(http.Flusher); ok {
		flusher.Flush()
	}
}

func (r *rig) wantEvents(want ...Event) {
	r.t.Helper()
	r.eventsMu.Lock()
	defer r.eventsMu.Unlock()
	for i := range want {
		want[i].Target = r.target
	}
	if !slices.Equal(r.events, want) {
		r.t.Errorf("noted %+v, want %+v", r.events, want)
	}
}

// wire is a client that sends exactly what it is told to.
type wire struct {
	net.Conn
	t  testing.TB
	in *bufio.Reader
}

func (r *rig) plain() *wire {
	r.t.Helper()
	conn, err := net.Dial("tcp", r.address)
	if err == nil {
		err = conn.SetDeadline(time.Now().Add(deadline))
	}
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _ = conn.Close() })
	return &wire{conn, r.t, bufio.NewReader(conn)}
}

func (r *rig) secure() *wire {
	conn := tls.Client(r.plain().Conn, &tls.Config{ServerName: r.target.Host, RootCAs: r.trusted})
	return &wire{conn, r.t, bufio.NewReader(conn)}
}

// get is a request for api.test with the placeholder as a bearer token.
func get(path string, headers ...string) string {
	return strings.Join(slices.Concat([]string{"GET " + path + " HTTP/1.1", "Host: api.test", "Authorization: Bearer " + placeholder}, headers, []string{"", ""}), "\r\n")
}

func (w *wire) start(request string) *http.Response {
	w.t.Helper()
	say(w, request)
	method, _, _ := strings.Cut(request, " ")
	answer, err := http.ReadResponse(w.in, &http.Request{Method: method})
	if err != nil {
		w.t.Fatal(err)
	}
	return answer
}

func (w *wire) ask(request string) (*http.Response, string) {
	w.t.Helper()
	answer := w.start(request)
	body, err := io.ReadAll(answer.Body)
	if err != nil {
		w.t.Fatal(err)
	}
	return answer, string(body)
}

func expect(t testing.TB, in io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(in, got); err != nil || string(got) != want {
		t.Fatalf("read %q, %v; want %q", got[:n], err, want)
	}
}
