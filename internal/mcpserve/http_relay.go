package mcpserve

import (
	"context"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// unlessRelayed drops what the library writes once the relay has answered.
type unlessRelayed struct {
	http.ResponseWriter
	exchange *exchange
}

func (w unlessRelayed) passes() bool { return w.exchange.relayed.Load() == nil }

func (w unlessRelayed) Header() http.Header {
	if w.passes() {
		return w.ResponseWriter.Header()
	}
	return http.Header{}
}

func (w unlessRelayed) WriteHeader(status int) {
	if w.passes() {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w unlessRelayed) Write(data []byte) (int, error) {
	if w.passes() {
		return w.ResponseWriter.Write(data)
	}
	return len(data), nil
}

func (w unlessRelayed) Flush() {
	if w.passes() {
		_ = http.NewResponseController(w.ResponseWriter).Flush() // a failure closes the connection
	}
}

// finish writes the relay's answer, as an event if any has gone before.
func (e *events) finish(id jsontext.Value, r *relayed) {
	line := r.Append(nil, id)
	if e.started {
		e.write(line)
		return
	}
	e.w.Header().Set("Content-Type", "application/json")
	if code, err := strconv.Atoi(string(r.Error.Get("code"))); err == nil && r.stateless {
		e.w.WriteHeader(statusOf(code))
	}
	_, _ = e.w.Write(line) // the client may be gone
}

// statusOf is the status that the stateless revision gives an error.
func statusOf(code int) int {
	switch code {
	case mcp.METHOD_NOT_FOUND:
		return http.StatusNotFound
	case mcp.HEADER_MISMATCH, mcp.MISSING_REQUIRED_CLIENT_CAPABILITY, mcp.UNSUPPORTED_PROTOCOL_VERSION, mcp.INVALID_REQUEST, mcp.INVALID_PARAMS, mcp.PARSE_ERROR:
		return http.StatusBadRequest
	}
	return http.StatusOK
}

// serveNotices streams what an older client is told outside its calls. It reports false, as a nil relay does, if there is no such client.
func (r *relay) serveNotices(w http.ResponseWriter, request *http.Request) bool {
	if r == nil {
		return false
	}
	session := request.Header.Get(server.HeaderKeySessionID)
	p := r.visitor(session)
	if p == nil || session == streamSession {
		return false
	}
	ctx, cancel := context.WithCancel(request.Context())
	defer cancel()
	defer context.AfterFunc(p.ctx, cancel)()
	stream := &events{w: w}
	stream.write(nil)
	p.pass(ctx, stream.write)
	return true
}
