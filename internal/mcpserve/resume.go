package mcpserve

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"supervisor/internal/approval"
	"supervisor/internal/mcpproxy"
)

// In the stateless revision a question ends the request, and the client repeats the request with the answer.
// The tool may have had effects by then. So it stays suspended in Ask, and the repeated request only waits for it again.
const (
	// maxSuspended bounds the calls that have outlived their first request, and so hold no slot.
	maxSuspended = 64
	// lateAnswer is how long after its question's end a call's result is kept.
	lateAnswer = time.Minute
	// longestQuestion serves for a question that has no deadline.
	longestQuestion = 10 * time.Minute
	formName        = "approval"
)

var errNotResumed = errors.New("the client did not come back with an answer")

// resumable is a call that runs apart from the requests that wait for it, one at a time.
type resumable struct {
	// fingerprint is that of the requests that may resume it.
	fingerprint func() [sha256.Size]byte
	cancel      context.CancelCauseFunc
	questions   chan *question
	result      chan step
	// courier is nil for one of the supervisor's own tools.
	courier *courier
	// release is set at the first suspension, and gives up the call's place among the suspended.
	release func()
}

// question is the supervisor's form or a server's requests, never both.
type question struct {
	form     mcp.ElicitationParams
	requests mcpproxy.Object
	until    time.Time
	// answer gets the inputResponses.
	answer chan mcpproxy.Object
}

// step ends a request: with a question and its state, or with the result of an own tool or of the proxy.
type step struct {
	question *question
	state    string
	own      *mcp.CallToolResult
	relayed  mcpproxy.Reply
}

func (s step) toolResult() *mcp.CallToolResult {
	if s.question != nil {
		return server.NewInputRequestBuilder(s.state).Elicit(formName, s.question.form).ToolResult()
	}
	return s.own
}

// Channel is blind, since no request is open that the client could cancel.
func (c *resumable) Channel() approval.Channel {
	return approval.Channel{By: approval.ByClient, Blind: true}
}

func (c *resumable) Ask(ctx context.Context, q *approval.Question) approval.Answer {
	return answerInResult(c.put(ctx, &question{form: formOf(q)}).Get(formName))
}

// put returns nil if no answer comes.
func (c *resumable) put(ctx context.Context, q *question) mcpproxy.Object {
	q.until, q.answer = time.Now().Add(longestQuestion), make(chan mcpproxy.Object, 1)
	if deadline, has := ctx.Deadline(); has {
		q.until = deadline
	}
	select {
	case c.questions <- q:
	case <-ctx.Done():
	}
	select {
	case answer := <-q.answer:
		return answer
	case <-ctx.Done():
		return nil
	}
}

// start runs the call in a context that outlives the request's.
func (c *resumable) start(ctx context.Context, run func(context.Context) step) {
	c.questions, c.result = make(chan *question), make(chan step, 1)
	ctx, c.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		defer func() {
			if fault := recover(); fault != nil { // the library guards only its own goroutine
				message := fmt.Sprintf("internal error: %v", fault)
				c.result <- step{own: mcp.NewToolResultError(message), relayed: mcpproxy.Fault(mcp.INTERNAL_ERROR, message)}
			}
		}()
		c.result <- run(ctx)
	}()
}

func (s *Server) callResumably(ctx context.Context, e *exchange, tool string) *mcp.CallToolResult {
	arguments := e.arguments
	if ctx.Err() != nil { // it has no slot, and must not start
		return s.tools.Call(ctx, tool, arguments)
	}
	c := &resumable{fingerprint: func() [sha256.Size]byte { return fingerprint(tool, arguments) }}
	c.start(approval.WithAsker(ctx, c), func(ctx context.Context) step { return step{own: s.tools.Call(ctx, tool, arguments)} })
	return s.await(ctx, e, c, true).toolResult()
}

// await returns the call's result, or its next question. The request's end is the call's only until then.
func (s *Server) await(ctx context.Context, e *exchange, c *resumable, forms bool) step {
	for cancelled := ctx.Done(); ; {
		select {
		case result := <-c.result:
			c.end(nil)
			return result
		case <-cancelled:
			c.cancel(context.Cause(ctx))
			cancelled = nil
		case q := <-c.questions:
			if (forms || q.requests != nil) && ctx.Err() == nil {
				if state, ok := s.suspended.add(e.listening, c, q); ok {
					e.kept = true
					return step{question: q, state: state}
				}
			}
			q.answer <- nil
		}
	}
}

func (c *resumable) end(cause error) {
	c.cancel(cause)
	if c.release != nil {
		c.release()
	}
}

const unknownState = "the requestState has expired, has been used, or belongs to another call, so the answer was ignored. " +
	"The call may have run in part; check that before you repeat it"

func (s *Server) resume(ctx context.Context, e *exchange, params *mcp.CallToolParams, forms bool) *mcp.CallToolResult {
	held, ok := s.suspended.take(e.state, fingerprint(params.Name, e.arguments))
	if !ok {
		return mcp.NewToolResultError(unknownState)
	}
	result, _ := params.InputResponses[formName].MarshalJSON() // it returns the bytes that came, or null
	held.question.answer <- mcpproxy.Object{{Name: formName, Value: result}}
	return s.await(ctx, e, held.call, forms).toolResult()
}
