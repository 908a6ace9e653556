package mcpserve

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"supervisor/internal/approval"
	"supervisor/internal/mcpproxy"
	"supervisor/internal/tools"
)

var errNoAnswer = errors.New("the client gave no answer to its request")

// courier takes what a server says during a call to the request that waits for it, if one does.
type courier struct {
	input func(context.Context, mcpproxy.Object) (mcpproxy.Object, error)

	mu       sync.Mutex
	ctx      context.Context
	exchange *exchange
	request  *mcpproxy.Request
}

func (c *courier) attach(ctx context.Context, e *exchange, request *mcpproxy.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ctx, c.exchange, c.request = ctx, e, request
}

// detach does nothing if a later request has attached itself.
func (c *courier) detach(e *exchange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.exchange == e {
		c.exchange = nil
	}
}

func (c *courier) isAttached() bool { return c.exchange != nil && c.ctx.Err() == nil }

func (c *courier) Progress(params mcpproxy.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isAttached() {
		if token := c.request.Params.Object("_meta").Get("progressToken"); token != nil {
			c.exchange.send(c.ctx, mcpproxy.Line(nil, mcpproxy.MethodProgress, params.With("progressToken", token)))
		}
	}
}

func (c *courier) Log(params mcpproxy.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isAttached() && mcpproxy.WantsLog(c.request.LogLevel, params) {
		c.exchange.send(c.ctx, mcpproxy.Line(nil, mcpproxy.MethodLog, params))
	}
}

func (c *courier) Input(ctx context.Context, requests mcpproxy.Object) (mcpproxy.Object, error) {
	return c.input(ctx, requests)
}

// input puts a server's requests to an older client, one after the other.
func (r *requester) input(ctx context.Context, requests mcpproxy.Object) (responses mcpproxy.Object, err error) {
	for _, m := range requests {
		request := mcpproxy.ObjectOf(m.Value)
		response := r.put(ctx, func(id jsontext.Value) []byte {
			return mcpproxy.Line(id, mcp.MCPMethod(request.Text("method")), request.Object("params"))
		})
		if response == nil {
			return nil, errNoAnswer
		}
		reply := mcpproxy.ReplyIn(response)
		if reply.Error != nil {
			return nil, &mcpproxy.RefusedError{Reply: reply}
		}
		responses = responses.With(m.Name, reply.Result.JSON())
	}
	return responses, nil
}

func (c *resumable) input(ctx context.Context, requests mcpproxy.Object) (mcpproxy.Object, error) {
	if responses := c.put(ctx, &question{requests: requests}); responses != nil {
		return responses, nil
	}
	return nil, errNoAnswer
}

// callResumably serves a stateless client. Its requestState is always the supervisor's, and belongs to one
// question. So an answer goes only to who asked, and a call of many rounds is approved and logged once.
func (r *relay) callResumably(ctx context.Context, e *exchange, request *mcpproxy.Request, forms bool) mcpproxy.Reply {
	identify := func() [sha256.Size]byte {
		var parts tools.Arguments
		for _, m := range request.Params.Without("_meta", "requestState", "inputResponses") {
			parts = append(parts, tools.Argument{Name: m.Name, Value: m.Value})
		}
		return fingerprint(" "+string(request.Method), parts) // no tool has such a name
	}
	var c *resumable
	if e.state == "" {
		c = &resumable{fingerprint: identify}
		c.courier = &courier{input: c.input}
		c.courier.attach(ctx, e, request)
		request.Client = c.courier
		c.start(ctx, func(ctx context.Context) step {
			if forms {
				ctx = approval.WithAsker(ctx, c)
			}
			return step{relayed: r.proxy.Handle(ctx, request)}
		})
	} else if held, ok := r.server.suspended.take(e.state, identify()); ok {
		c = held.call
		c.courier.attach(ctx, e, request)
		held.question.answer <- append(mcpproxy.Object{}, mcpproxy.ObjectOf(request.Params.Get("inputResponses").Clone())...)
	} else {
		return mcpproxy.Fault(mcp.INVALID_PARAMS, unknownState)
	}
	defer c.courier.detach(e)
	return r.server.await(ctx, e, c, forms).reply()
}

func (s step) reply() mcpproxy.Reply {
	if s.question == nil {
		return s.relayed
	}
	requests := s.question.requests
	if requests == nil {
		form, _ := json.Marshal(s.question.form) // it is the supervisor's own
		requests = requests.With(formName, requests.With("method", mcpproxy.Quote(mcp.MethodElicitationCreate)).With("params", form).JSON())
	}
	return mcpproxy.Reply{Result: mcpproxy.Object{}.With("resultType", mcpproxy.Quote(mcp.ResultTypeInputRequired)).
		With("inputRequests", requests.JSON()).With("requestState", mcpproxy.Quote(s.state))}
}
