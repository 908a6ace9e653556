package mcpserve

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
)

const (
	// lastAnswerWait is how long, after the end of input, the calls get for each next answer.
	lastAnswerWait = 3 * time.Second
	// farewellWait is how long cancelled calls get to say so.
	farewellWait = time.Second
	// streamSession is the id of a stream's session.
	streamSession = "stdio"
)

var errStopping = errors.New("the server is stopping")

// buffers hold lines on their way in and out.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// recycle drops a large buffer, which a small request could otherwise hold for long.
func recycle(buffer *[]byte) {
	if cap(*buffer) <= 4<<20 {
		buffers.Put(buffer)
	}
}

// ServeStream serves one client on lines of JSON, until its input ends, its output
// breaks or ctx ends. It reports whether the client sent anything. A read or
// write that is blocked then stays behind.
func (s *Server) ServeStream(ctx context.Context, in io.Reader, out io.Writer) (used bool) {
	st := &stream{
		server: s, lines: newLineReader(in, maxMessage), out: out, pending: newRequests(), running: make(slots, maxRunning),
		turn: make(chan struct{}), notifications: make(chan mcp.JSONRPCNotification, maxRunning),
	}
	st.ctx, st.stop = context.WithCancelCause(s.mcp.WithContext(context.WithoutCancel(ctx), st))
	st.input, st.endInput = context.WithCancel(st.ctx)
	defer context.AfterFunc(ctx, func() { st.stop(errStopping) })()
	go st.forwardNotifications()
	go st.work()
	<-st.input.Done()
	st.finish()
	s.relay.forget(st.SessionID())
	return st.used.Load()
}

// stream is one client on standard streams.
type stream struct {
	server  *Server
	lines   lineReader
	pending *requests
	running slots
	// turn passes the right to read to an idle worker.
	turn chan struct{}

	// ctx ends every call. input also ends with the client's input.
	ctx, input context.Context
	stop       context.CancelCauseFunc
	endInput   context.CancelFunc

	idle              atomic.Int32
	used, initialized atomic.Bool
	hasForms          atomic.Bool
	notifications     chan mcp.JSONRPCNotification

	writing sync.Mutex
	out     io.Writer
}

// Initialize, Initialized, NotificationChannel and SessionID make a stream the library's ClientSession.
func (s *stream) Initialize()                                         { s.initialized.Store(true) }
func (s *stream) Initialized() bool                                   { return s.initialized.Load() }
func (s *stream) NotificationChannel() chan<- mcp.JSONRPCNotification { return s.notifications }
func (s *stream) SessionID() string                                   { return streamSession }

func (s *stream) forwardNotifications() {
	for {
		select {
		case notification := <-s.notifications:
			if s.server.relay == nil { // or it has acknowledged the subscription itself
				s.write(appendReply(nil, nil, notification))
			}
		case <-s.ctx.Done():
			return
		}
	}
}

// request is one that has been read and must be answered.
type request struct {
	message
	ctx    context.Context
	cancel context.CancelCauseFunc
	key    string
	size   int
}

// work reads a request, passes the reading on and answers the request itself, so
// that no call waits for another thread to wake.
func (s *stream) work() {
	for {
		line := buffers.Get().(*[]byte)
		r, ok := s.nextRequest(line)
		if !ok {
			s.endInput()
			return
		}
		select {
		case s.turn <- struct{}{}:
		default:
			go s.work()
		}
		if kept := s.answer(&r); !kept {
			recycle(line)
		}
		if !s.awaitTurn() {
			return
		}
	}
}

func (s *stream) awaitTurn() bool {
	const maxIdle = 4
	defer s.idle.Add(-1)
	if s.idle.Add(1) > maxIdle {
		return false
	}
	select {
	case <-s.turn:
		return true
	case <-s.input.Done():
		return false
	}
}

// nextRequest deals with every message up to the next request, in order. So a
// cancellation always finds the request that came before it.
func (s *stream) nextRequest(line *[]byte) (request, bool) {
	for s.ctx.Err() == nil {
		s.pending.waitForRoom()
		var err error
		*line, err = s.lines.next((*line)[:0])
		if oversized, ok := errors.AsType[*oversizedError](err); ok {
			*line = nil
			s.write(appendFault(nil, oversized.id, tooLarge("a message", maxMessage)))
			continue
		} else if err != nil {
			break
		}
		s.used.Store(true)
		switch m, f := scan(*line); {
		case f != nil:
			s.write(appendFault(nil, m.id, f))
		case m.id == nil && m.method == mcp.MethodNotificationCancelled:
			s.pending.cancel(requestKey(m.cancels))
		case s.server.asked.deliver(&m):
		case m.id == nil:
			s.reply(nil, s.server.mcp.HandleMessage(s.ctx, m.envelope))
		default:
			if r, ok := s.admit(m, len(*line)); ok {
				return r, true
			}
		}
	}
	return request{}, false
}

func (s *stream) admit(m message, size int) (request, bool) {
	r := request{message: m, key: requestKey(m.id), size: size}
	parent := s.ctx
	if m.method == mcp.MethodSubscriptionsListen {
		parent = s.input // it has no end of its own
	}
	r.ctx, r.cancel = context.WithCancelCause(parent)
	if !s.pending.add(r.key, size, r.cancel) {
		r.cancel(nil)
		s.write(appendFault(nil, nil, &fault{mcp.INVALID_REQUEST, "the request's id is in use"}))
		return r, false
	}
	return r, true
}

// answer keeps the request's slot until the answer is written, so that a client
// that stops reading stops the calls too. It reports whether the request's line is still in use.
func (s *stream) answer(r *request) (kept bool) {
	defer s.pending.remove(r.size)
	defer r.cancel(nil)
	if s.server.needsSlot(&r.message) && s.running.take(r.ctx) {
		defer s.running.give()
	}
	// A call that got no slot has a cancelled context, and the tool says so without running.
	e := exchange{message: &r.message, send: s.send, listening: s.input}
	reply := s.server.mcp.HandleMessage(e.attach(r.ctx), r.envelope)
	// The client may use the id again as soon as it has the answer.
	s.pending.free(r.key)
	switch {
	case errors.Is(context.Cause(r.ctx), errCancelled):
	case e.relayed.Load() != nil:
		s.writeRelayed(r.id, e.relayed.Load())
	default:
		s.reply(r.id, reply)
	}
	return e.kept
}

func (s *stream) send(_ context.Context, line []byte) { s.write(line) }

func (s *stream) reply(id jsontext.Value, reply mcp.JSONRPCMessage) {
	if reply == nil {
		return
	}
	line := buffers.Get().(*[]byte)
	defer recycle(line)
	*line = appendReply((*line)[:0], id, reply)
	s.write(*line)
}

func (s *stream) writeRelayed(id jsontext.Value, r *relayed) {
	line := buffers.Get().(*[]byte)
	defer recycle(line)
	*line = r.Append((*line)[:0], id)
	s.write(*line)
}

func (s *stream) write(line []byte) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if _, err := s.out.Write(line); err != nil {
		s.stop(errStopping)
	}
}

// finish lets the calls of a finished pipe answer while answers keep coming, and then cancels the rest.
func (s *stream) finish() {
	s.awaitAnswers(s.ctx.Done(), lastAnswerWait)
	s.stop(errStopping)
	s.awaitAnswers(nil, farewellWait)
}

func (s *stream) awaitAnswers(abort <-chan struct{}, patience time.Duration) {
	ticker := time.NewTicker(2 * time.Millisecond)
	defer ticker.Stop()
	for left, since := s.pending.count(), time.Now(); left > 0 && time.Since(since) < patience; {
		select {
		case <-abort:
			return
		case <-ticker.C:
		}
		if now := s.pending.count(); now < left {
			left, since = now, time.Now()
		}
	}
}
