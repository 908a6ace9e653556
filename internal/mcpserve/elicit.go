package mcpserve

import (
	"bytes"
	"context"
	"crypto/rand"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"supervisor/internal/approval"
)

const askedPrefix = "question-"

// asked holds the server's own unanswered requests. Their ids are random, so only the client that got one can answer it.
type asked struct {
	answers sync.Map // id -> chan []byte, for the response
}

// deliver reports whether m responds to a question. A late response is dropped.
func (a *asked) deliver(m *message) bool {
	if m.method != "" || m.id.Kind() != '"' {
		return false
	}
	id := unquote(m.id)
	if waiting, ok := a.answers.LoadAndDelete(id); ok {
		waiting.(chan []byte) <- bytes.Clone(m.envelope)
	}
	return strings.HasPrefix(id, askedPrefix)
}

// requester asks by a request of its own, as the revisions with "initialize" have it.
type requester struct {
	asked    *asked
	exchange *exchange
	// request ends with the call, after which nothing may be sent on its behalf.
	request context.Context
}

func (r *requester) Ask(ctx context.Context, q *approval.Question) approval.Answer {
	return answerInResponse(r.put(ctx, func(id jsontext.Value) []byte {
		return outgoing(id, string(mcp.MethodElicitationCreate), formOf(q))
	}))
}

// put sends a request and returns the response, or nil if none comes.
func (r *requester) put(ctx context.Context, line func(id jsontext.Value) []byte) []byte {
	if ctx.Err() != nil || r.request.Err() != nil {
		return nil
	}
	id, answer := askedPrefix+rand.Text(), make(chan []byte, 1)
	r.asked.answers.Store(id, answer)
	defer r.asked.answers.Delete(id)
	r.exchange.send(r.request, line(jsontext.Value(`"`+id+`"`)))
	select {
	case a := <-answer:
		return a
	case <-r.exchange.listening.Done():
		if len(answer) > 0 { // it was the client's last line
			return <-answer
		}
	case <-r.request.Done():
	case <-ctx.Done():
	}
	r.exchange.send(r.request, outgoing(nil, string(mcp.MethodNotificationCancelled),
		map[string]string{"requestId": id, "reason": "the question no longer waits, and counts as refused"}))
	return nil
}
