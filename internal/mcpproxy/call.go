package mcpproxy

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
)

// The notifications that belong to a call.
const (
	MethodProgress mcp.MCPMethod = "notifications/progress"
	MethodLog      mcp.MCPMethod = "notifications/message"
)

var errAnswered = errors.New("the call has ended")

// ask makes a request of the proxy's own, for which an error in the reply is an error.
func (l *link) ask(ctx context.Context, method mcp.MCPMethod, params Object) (Object, error) {
	reply, err := l.do(ctx, &call{method: method, params: params})
	if err == nil && reply.Error != nil {
		err = fmt.Errorf("it refused %s: %.300s", method, reply.Error.Text("message"))
	}
	return reply.Result, err
}

// do makes a call. Nothing is sent to its client once it has returned.
func (l *link) do(ctx context.Context, c *call) (Reply, error) {
	if c.ending = make(chan ending, 1); c.from != nil {
		c.events = make(chan *message, maxNotices)
	}
	l.mu.Lock()
	l.lastID++
	c.id, l.calls[l.lastID] = l.lastID, c
	l.mu.Unlock()

	ctx, cancel := context.WithCancelCause(ctx)
	w := waiter{link: l, call: c, due: time.Now().Add(c.patience)}
	if c.patience > 0 {
		garbled := l.garbled.Load()
		w.clock = time.AfterFunc(c.patience, func() {
			instead := ""
			if l.garbled.Load() > garbled {
				instead = ", but sent a line that is not valid JSON, such as one with NaN or with a stray print in it"
			}
			cancel(fmt.Errorf("it gave no answer within %v%s; it may have acted all the same", c.patience, instead))
			l.server.suspect()
		})
		defer w.clock.Stop()
	}
	defer w.finish(cancel)
	l.transport.request(ctx, c, Line(number(c.id), c.method, c.params.With("_meta", l.meta(c))))
	for {
		select {
		case e := <-c.ending:
			w.drain(ctx)
			cancel(errAnswered)
			return e.reply, e.err
		case m := <-c.events:
			w.handle(ctx, m)
		case <-l.ctx.Done():
			if len(c.ending) == 0 { // else it was the server's last line
				return Reply{}, context.Cause(l.ctx)
			}
		case <-ctx.Done():
			if c.method != mcp.MethodServerDiscover && l.terms.Load() != nil && l.ctx.Err() == nil { // a handshake is never cancelled
				l.transport.tell(Line(nil, mcp.MethodNotificationCancelled, Object{{"requestId", number(c.id)}}))
			}
			return Reply{}, context.Cause(ctx)
		}
	}
}

// waiter passes the events of a call to its client.
type waiter struct {
	link *link
	call *call

	questions sync.WaitGroup
	mu        sync.Mutex
	// clock stands still while any question is open: since paused, and then due moves on by as much.
	clock       *time.Timer
	due, paused time.Time
	open        int
}

func (w *waiter) handle(ctx context.Context, m *message) {
	switch from := w.call.from; {
	case m.id != nil:
		w.count(+1)
		w.questions.Go(func() {
			defer w.count(-1)
			w.link.relayQuestion(ctx, from, m)
		})
	case m.method == MethodLog:
		from.Client.Log(m.params)
	case m.params.Get("progress").Kind() == '0':
		from.Client.Progress(m.params.only("progress", "total", "message"))
	}
}

func (w *waiter) count(change int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.open == 0 {
		w.paused = time.Now()
		w.clock.Stop()
	}
	if w.open += change; w.open == 0 {
		w.due = w.due.Add(time.Since(w.paused))
		w.clock.Reset(time.Until(w.due))
	}
}

// drain handles what came before the answer.
func (w *waiter) drain(ctx context.Context) {
	for range len(w.call.events) {
		w.handle(ctx, <-w.call.events)
	}
}

func (w *waiter) finish(cancel context.CancelCauseFunc) {
	w.link.mu.Lock()
	delete(w.link.calls, w.call.id)
	w.link.mu.Unlock()
	cancel(nil)
	w.questions.Wait()
	for range len(w.call.events) { // no request stays without an answer
		if m := <-w.call.events; m.id != nil {
			w.link.requested(*m, w.call)
		}
	}
}
