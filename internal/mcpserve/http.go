package mcpserve

import (
	"bytes"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"supervisor/internal/hostrule"
)

const endpoint = "/mcp"

// ServeListener serves streamable HTTP until ctx ends.
func (s *Server) ServeListener(ctx context.Context, l *Listener) error {
	quiet := slog.DiscardHandler // a client's broken connection is not the user's concern
	handler := &httpHandler{
		server: s, listening: ctx, token: l.token, running: make(slots, maxRunning),
		// Only the relay speaks outside a call, and it has a stream of its own for that.
		next: server.NewStreamableHTTPServer(s.mcp, server.WithStreamableHTTPLogger(slog.New(quiet)), server.WithDisableStreaming(true),
			server.WithSessionIdleTTL(time.Hour)),
	}
	web := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return ctx }, ErrorLog: slog.NewLogLogger(quiet, slog.LevelError),
	}
	defer context.AfterFunc(ctx, func() { _ = web.Close() })() // Serve returns what matters
	if err := web.Serve(l.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

type httpHandler struct {
	server    *Server
	listening context.Context
	token     string
	running   slots
	next      http.Handler
}

func (h *httpHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case !hostrule.IsLoopback((&url.URL{Host: r.Host}).Hostname()):
		http.Error(w, "the Host header must name localhost or a loopback address", http.StatusForbidden)
	case !isOwnOrigin(r):
		http.Error(w, "requests from web pages are refused", http.StatusForbidden)
	case !h.hasToken(r):
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, `send "Authorization: Bearer TOKEN"; the server named the token's file when it started`, http.StatusUnauthorized)
	case r.URL.Path != endpoint:
		http.Error(w, "the endpoint is "+endpoint, http.StatusNotFound)
	case r.Method == http.MethodPost:
		h.post(w, r)
	case r.Method == http.MethodGet && h.server.relay.serveNotices(w, r):
	default:
		h.next.ServeHTTP(w, r)
	}
}

// isOwnOrigin refuses every web page, a dev server's on another local port too.
func isOwnOrigin(r *http.Request) bool {
	origins := r.Header.Values("Origin")
	return len(origins) == 0 || len(origins) == 1 && origins[0] == "http://"+r.Host
}

func (h *httpHandler) hasToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare([]byte(token), []byte(h.token)) == 1
}

func (h *httpHandler) post(w http.ResponseWriter, r *http.Request) {
	body, err := readBody(w, r)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		writeFault(w, http.StatusRequestEntityTooLarge, nil, tooLarge("a message", maxMessage))
		return
	} else if err != nil {
		writeFault(w, http.StatusBadRequest, nil, &fault{mcp.PARSE_ERROR, "cannot read the message: " + err.Error()})
		return
	}
	m, f := scan(body)
	if f != nil {
		writeFault(w, http.StatusBadRequest, m.id, f)
		return
	}
	if h.server.asked.deliver(&m) {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	// Without a session, an id does not say whose request is meant. Such a client cancels by closing its connection.
	if m.method == mcp.MethodNotificationCancelled && r.Header.Get(server.HeaderKeySessionID) == "" {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	if h.server.needsSlot(&m) {
		if !h.running.tryTake() {
			w.Header().Set("Retry-After", "1")
			writeFault(w, http.StatusTooManyRequests, m.id, &fault{mcp.INTERNAL_ERROR, "too many calls are running; try again when one has ended"})
			return
		}
		defer h.running.give()
	}
	stream := &events{w: w}
	e := exchange{message: &m, header: r.Header, send: stream.send, listening: h.listening}
	r = r.WithContext(e.attach(r.Context()))
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(m.envelope)), int64(len(m.envelope))
	if h.server.relay == nil {
		h.next.ServeHTTP(w, r)
	} else if h.next.ServeHTTP(unlessRelayed{w, &e}, r); e.relayed.Load() != nil {
		stream.finish(m.id, e.relayed.Load())
	}
}

// events writes ahead of a call's result, which the library writes only after the handler has
// returned. The library could send a request too, but keeps its id, and so could not withdraw it.
type events struct {
	mu      sync.Mutex
	w       http.ResponseWriter
	started bool
}

func (e *events) send(ctx context.Context, line []byte) {
	session, ok := server.ClientSessionFromContext(ctx).(server.SessionWithStreamableHTTPConfig)
	if !ok {
		return
	}
	session.UpgradeToSSEWhenReceiveNotification() // so the result is an event too
	e.write(line)
}

// write sends an event, or with a nil line only the headers.
func (e *events) write(line []byte) {
	const patience = 10 * time.Second
	e.mu.Lock()
	defer e.mu.Unlock()
	e.started = true
	e.w.Header().Set("Content-Type", "text/event-stream")
	e.w.Header().Set("Cache-Control", "no-cache")
	// A failure closes the connection, which cancels the call.
	control := http.NewResponseController(e.w)
	_ = control.SetWriteDeadline(time.Now().Add(patience))
	if line != nil {
		fmt.Fprintf(e.w, "event: message\ndata: %s\n", line)
	}
	_ = control.Flush()
	_ = control.SetWriteDeadline(time.Time{})
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	const patience = 30 * time.Second
	control := http.NewResponseController(w)
	if err := control.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxMessage))
	if err != nil {
		return nil, err
	}
	return body, control.SetReadDeadline(time.Time{})
}

func writeFault(w http.ResponseWriter, status int, id jsontext.Value, f *fault) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(appendFault(nil, id, f)) // the client may be gone
}
