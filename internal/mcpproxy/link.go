package mcpproxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
)

const (
	maxMessage = 32 << 20
	// A server floods if, within floodWindow, it sends more than this that answers no request.
	floodWindow   = 10 * time.Second
	floodMessages = 20_000
	floodBytes    = 64 << 20
	// A notification past maxNotice bytes is dropped, as is one that finds maxNotices waiting for its client.
	maxNotice  = 256 << 10
	maxNotices = 256
)

var errTooLarge = fmt.Errorf("it sent a message of more than %d MiB", maxMessage>>20)

// transport carries messages to a server, and gives what comes back to link.receive.
type transport interface {
	// request returns once the line is on its way. The context ends when the call does.
	request(ctx context.Context, c *call, line []byte)
	// tell sends a notification or a response.
	tell(line []byte)
	// close returns when the server is gone, with a process's account of its end.
	close() (account error)
}

// link is one run of one server. Its ids are its own, so no server can answer for another.
type link struct {
	server    *server
	transport transport
	redactors redactors
	// ctx ends with the link, and its cause says why.
	ctx  context.Context
	fail context.CancelCauseFunc

	// terms is nil until the handshake has ended.
	terms atomic.Pointer[terms]
	// logLevel is the lowest that an older server has been told.
	logLevel atomic.Value
	// garbled counts the lines that were no messages.
	garbled atomic.Int64
	// subscribing is held while an older server is told of a subscription.
	subscribing sync.Mutex

	mu     sync.Mutex
	lastID int
	calls  map[int]*call
	// asking ends the server's own requests, by their ids.
	asking map[string]context.CancelFunc
	noise  struct {
		since           time.Time
		messages, bytes int
	}
}

// call is one request to a server.
type call struct {
	method mcp.MCPMethod
	params Object
	header http.Header
	// from is nil for a request of the proxy's own.
	from *Request
	// patience is how long the server may take, apart from its questions. Zero is without end.
	patience time.Duration

	id     int
	ending chan ending
	// events are the server's notifications and requests that belong to the call.
	events chan *message
}

type ending struct {
	reply Reply
	err   error
}

func (c *call) end(reply Reply, err error) {
	select {
	case c.ending <- ending{reply, err}:
	default: // the first counts
	}
}

// receive takes one message, which came on the stream of a call or with nil on a shared one. It never waits for a client.
func (l *link) receive(data []byte, on *call) {
	m, err := parse(data)
	if c := l.callOf(m.id); err == nil && m.method == "" && c != nil {
		if l.redactors.message(&m); m.isWellFormed() {
			c.end(m.Reply, nil)
		} else {
			c.end(Reply{}, errors.New("its answer has neither a result nor a well-formed error"))
		}
		return
	}
	if err != nil && len(bytes.TrimSpace(data)) > 0 {
		l.garbled.Add(1)
	}
	if l.countNoise(len(data)); err != nil || m.method == "" || m.id == nil && len(data) > maxNotice {
		return // many servers print a banner
	}
	switch l.redactors.message(&m); {
	case m.id != nil && len(data) > maxQuestion:
		l.transport.tell(Fault(mcp.INVALID_REQUEST, errLongQuestion.Error()).Append(nil, m.id))
	case m.id != nil:
		l.requested(m, on)
	case m.method == mcp.MethodNotificationCancelled:
		l.stopAsking(m.params.Get("requestId"))
	case m.method == MethodProgress:
		l.offer(l.callOf(m.params.Get("progressToken")), &m)
	case m.method == MethodLog:
		if m.params = logOf(l.server.Name, m.params); m.params != nil && !l.offer(l.callFor(on), &m) {
			l.server.proxy.broadcast(m.method, m.params)
		}
	default:
		l.server.notified(m)
	}
}

// offer reports whether a client's call has taken m. One that has ended takes nothing.
func (l *link) offer(c *call, m *message) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c == nil || l.calls[c.id] != c {
		return false
	}
	select {
	case c.events <- m:
		return true
	default:
		return false
	}
}

func (l *link) callOf(id jsontext.Value) *call {
	n, _ := strconv.Atoi(string(id)) // no call has 0
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.calls[n]
}

// callFor picks the call that a message is about. On a shared stream nothing says which, so it is the newest.
func (l *link) callFor(on *call) (newest *call) {
	if on != nil {
		return on
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.calls {
		if c.from != nil && (newest == nil || c.id > newest.id) {
			newest = c
		}
	}
	return newest
}

func (l *link) countNoise(size int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := &l.noise
	if time.Since(n.since) > floodWindow {
		n.since, n.messages, n.bytes = time.Now(), 0, 0
	}
	if n.messages, n.bytes = n.messages+1, n.bytes+size; n.messages > floodMessages || n.bytes > floodBytes {
		l.fail(fmt.Errorf("it floods: within %v it sent more than %d messages or %d MiB that answer no request", floodWindow, floodMessages, floodBytes>>20))
	}
}
