package mcpserve

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"supervisor/internal/approval"
	"supervisor/internal/tools"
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
	tool      string
	arguments tools.Arguments
	cancel    context.CancelCauseFunc
	questions chan *question
	result    chan *mcp.CallToolResult
	// release is set at the first suspension, and gives up the call's place among the suspended.
	release func()
}

type question struct {
	form   mcp.ElicitationParams
	until  time.Time
	answer chan approval.Answer
}

// Channel is blind, since no request is open that the client could cancel.
func (c *resumable) Channel() approval.Channel {
	return approval.Channel{By: approval.ByClient, Blind: true}
}

func (c *resumable) Ask(ctx context.Context, q *approval.Question) approval.Answer {
	ask := &question{form: formOf(q), until: time.Now().Add(longestQuestion), answer: make(chan approval.Answer, 1)}
	if deadline, has := ctx.Deadline(); has {
		ask.until = deadline
	}
	select {
	case c.questions <- ask:
	case <-ctx.Done():
	}
	select {
	case answer := <-ask.answer:
		return answer
	case <-ctx.Done():
		return approval.No
	}
}

func (s *Server) callResumably(ctx context.Context, e *exchange, tool string) *mcp.CallToolResult {
	if ctx.Err() != nil { // it has no slot, and must not start
		return s.tools.Call(ctx, tool, e.arguments)
	}
	c := &resumable{tool: tool, arguments: e.arguments, questions: make(chan *question), result: make(chan *mcp.CallToolResult, 1)}
	var own context.Context
	own, c.cancel = context.WithCancelCause(approval.WithAsker(context.WithoutCancel(ctx), c))
	go func() {
		defer func() {
			if fault := recover(); fault != nil { // the library guards only its own goroutine
				c.result <- mcp.NewToolResultError(fmt.Sprintf("internal error in %s: %v", tool, fault))
			}
		}()
		c.result <- s.tools.Call(own, tool, c.arguments)
	}()
	return s.await(ctx, e, c, true)
}

// await returns the call's result, or its next question. The request's end is the call's only until then.
func (s *Server) await(ctx context.Context, e *exchange, c *resumable, forms bool) *mcp.CallToolResult {
	for cancelled := ctx.Done(); ; {
		select {
		case result := <-c.result:
			c.end(nil)
			return result
		case <-cancelled:
			c.cancel(context.Cause(ctx))
			cancelled = nil
		case q := <-c.questions:
			if forms && ctx.Err() == nil {
				if state, ok := s.suspended.add(e.listening, c, q); ok {
					e.kept = true
					return server.NewInputRequestBuilder(state).Elicit(formName, q.form).ToolResult()
				}
			}
			q.answer <- approval.No
		}
	}
}

func (c *resumable) end(cause error) {
	c.cancel(cause)
	if c.release != nil {
		c.release()
	}
}

func (s *Server) resume(ctx context.Context, e *exchange, params *mcp.CallToolParams, forms bool) *mcp.CallToolResult {
	held, ok := s.suspended.take(e.state, fingerprint(params.Name, e.arguments))
	if !ok {
		return mcp.NewToolResultError("the requestState has expired, has been used, or belongs to another call, so the answer was ignored. " +
			"The call may have run in part; check that before you repeat it")
	}
	result, _ := params.InputResponses[formName].MarshalJSON() // it returns the bytes that came, or null
	held.question.answer <- answerInResult(result)
	return s.await(ctx, e, held.call, forms)
}

// suspended holds calls by their requestState, which is random and serves once.
type suspended struct {
	mu      sync.Mutex
	byState map[string]*suspension
	places  int
}

type suspension struct {
	call        *resumable
	question    *question
	fingerprint [sha256.Size]byte
	stopExpiry  func()
}

// add reports false if there is no room. The call is ended if no answer comes in time, or before listening ends.
func (s *suspended) add(listening context.Context, c *resumable, q *question) (state string, ok bool) {
	held := &suspension{call: c, question: q, fingerprint: fingerprint(c.tool, c.arguments)}
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.release == nil {
		if s.places == maxSuspended {
			return "", false
		}
		s.places++
		c.release = func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.places--
		}
	}
	if s.byState == nil {
		s.byState = map[string]*suspension{}
	}
	state = rand.Text()
	s.byState[state] = held
	var life context.Context
	life, held.stopExpiry = context.WithDeadline(listening, q.until.Add(lateAnswer))
	context.AfterFunc(life, func() {
		if _, abandoned := s.take(state, held.fingerprint); abandoned {
			c.end(errNotResumed)
		}
	})
	return state, true
}

func (s *suspended) take(state string, call [sha256.Size]byte) (*suspension, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.byState[state]
	if held == nil || held.fingerprint != call {
		return nil, false
	}
	delete(s.byState, state)
	held.stopExpiry()
	return held, true
}

// fingerprint is equal for two spellings of one call, since a client may encode it anew.
func fingerprint(tool string, arguments tools.Arguments) [sha256.Size]byte {
	hash := sha256.New()
	write := func(kind byte, text string) { fmt.Fprintf(hash, "%c%d:%s", kind, len(text), text) }
	write('t', tool)
	byName := func(a, b tools.Argument) int { return cmp.Compare(a.Name, b.Name) }
	for _, a := range slices.SortedStableFunc(slices.Values(arguments), byName) {
		write('n', a.Name)
		if a.Value.Kind() == '"' {
			write('s', a.Text+unquote(a.Value))
			continue
		}
		value := a.Value.Clone()
		_ = value.Canonicalize() // what it refuses stays as it was spelt
		write('v', string(value))
	}
	return [sha256.Size]byte(hash.Sum(nil))
}
