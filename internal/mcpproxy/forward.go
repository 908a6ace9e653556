package mcpproxy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"
)

// maxRounds bounds how often a stateless server may ask for input in one call.
const maxRounds = 32

func (s *server) blame(err error) error { return fmt.Errorf("%v: %w", s, err) }

func (p *Proxy) callTool(ctx context.Context, r *Request) Reply {
	name, arguments := r.Params.Text("name"), r.Params.Get("arguments")
	if arguments == nil || arguments.Kind() == 'n' {
		arguments = empty
	} else if arguments.Kind() != '{' {
		return Failure(r.Method, errors.New("the arguments must be a JSON object"))
	}
	e, reply := p.find(ctx, r, toolList, name)
	if e == nil {
		return reply
	} else if e.server == nil {
		return Fault(mcp.INVALID_PARAMS, "the tool is the supervisor's own")
	}
	s, params := e.server, Object{{"name", Quote(e.own)}, {"arguments", arguments}}
	if !s.pins.has(e) && p.host.Offers(name) {
		// The model has not seen this definition, so its call does not run after a yes either.
		said := s.askToAccept(ctx, []*entry{e})
		return Failure(r.Method, s.blame(fmt.Errorf("not run: %s is new or has changed since the user approved the server. %s", name, said)))
	}
	header, err := e.parameterHeaders(r, params)
	if err != nil {
		return Fault(mcp.HEADER_MISMATCH, err.Error())
	}
	err = p.host.Guard(ctx, name, s.Name, arguments, func() bool {
		reply = s.forward(ctx, r, params, header, func() error {
			// A restart or a question may have come between.
			if now, _ := only(p.catalog.Load()[toolList].claims[name]); now == nil || now.server != s || now.digest != e.digest {
				return fmt.Errorf("not run: %s has just changed or gone; list the tools again", name)
			}
			return nil
		})
		return reply.Error == nil && reply.Result.Get("isError").Kind() != 't'
	})
	if err != nil {
		return Failure(r.Method, err)
	}
	if structured := reply.Result.Get("structuredContent"); !r.Stateless && structured != nil && structured.Kind() != '{' {
		reply.Result = reply.Result.Without("structuredContent") // the older revisions know no other
	}
	return reply
}

// parameterHeaders checks the headers in which a client repeats arguments, and returns those for the server.
func (e *entry) parameterHeaders(r *Request, params Object) (http.Header, error) {
	if !bytes.Contains(e.canonical, []byte(`"x-mcp-header"`)) {
		return nil, nil
	}
	tool, encoded := &mcp.Tool{RawInputSchema: []byte(e.definition.Get("inputSchema"))}, []byte(params.JSON())
	header := http.Header{}
	for name, value := range mcp.GenerateParamHeaders(tool, encoded) {
		header.Set(name, value)
	}
	if r.Header == nil || !r.Stateless {
		return header, nil
	}
	return header, mcp.ValidateParamHeadersLookup(func(name string) (string, bool) { return r.Header.Get(name), r.Header.Values(name) != nil }, tool, encoded)
}

// ruleName is the name by which the filters, the permissions and the log know an entry of a server.
func (e *entry) ruleName(k kind) string {
	if k == toolList {
		return e.key
	}
	return e.server.Name + "_" + lists[k].capability
}

// record stands before all but a tool's call that takes a client's text to a server.
func (e *entry) record(ctx context.Context, r *Request, k kind, target string, run func() Reply) (reply Reply) {
	err := e.server.proxy.host.Record(ctx, e.ruleName(k), e.server.Name, string(r.Method)+" "+target, func() bool {
		reply = run()
		return reply.Error == nil
	})
	if err != nil {
		return Failure(r.Method, err)
	}
	return reply
}

func (e *entry) answer(ctx context.Context, r *Request, k kind, params Object) Reply {
	if e.server == nil {
		return Reply{Result: e.result}
	}
	return e.record(ctx, r, k, e.own, func() Reply { return e.server.forward(ctx, r, params, nil, func() error { return nil }) })
}

// forward returns the server's final reply, if check passes once the server runs.
func (s *server) forward(ctx context.Context, r *Request, params Object, header http.Header, check func() error) Reply {
	select {
	case s.calls <- struct{}{}:
		defer func() { <-s.calls }()
	default:
		return Failure(r.Method, s.blame(fmt.Errorf("it has %d calls running; try again when one has ended", maxCalls)))
	}
	l, err := s.live(ctx, false)
	if err == nil {
		err = check()
	}
	var reply Reply
	if err == nil {
		reply, err = l.converse(ctx, call{method: r.Method, params: params, header: header, from: r, patience: s.CallTimeout})
	}
	switch {
	case err != nil:
		return Failure(r.Method, s.blame(err))
	case reply.Error != nil:
		return Reply{Error: s.labelledError(reply.Error)}
	}
	// With one of these a result could pass for a question of the supervisor's.
	return Reply{Result: reply.Result.Without(append([]string{"resultType", "inputRequests"}, opaque...)...)}
}

// converse repeats a call to a stateless server with the input that it asks for. Its requestState stays here.
func (l *link) converse(ctx context.Context, first call) (Reply, error) {
	if !l.terms.Load().stateless {
		l.lowerLogLevel(ctx, first.from.LogLevel)
		return l.do(ctx, &first)
	}
	input := unasked(first.from.Params)
	for range maxRounds {
		c := first
		c.params = slices.Concat(first.params, input)
		reply, err := l.do(ctx, &c)
		if err != nil || reply.Result.Text("resultType") != string(mcp.ResultTypeInputRequired) {
			return reply, err
		}
		responses, err := l.server.gather(ctx, first.from, reply.Result.Object("inputRequests"))
		if err != nil {
			return Reply{}, err
		}
		input = reply.Result.only("requestState").With("inputResponses", responses.JSON())
	}
	return Reply{}, fmt.Errorf("it asked for input more than %d times in one call", maxRounds)
}
