package mcpproxy

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
)

// Request is a client's request.
type Request struct {
	Method mcp.MCPMethod
	Params Object
	Client Client
	// Stateless says that the client speaks the revision without a handshake.
	Stateless    bool
	Capabilities Object
	// LogLevel is empty if the client wants no log.
	LogLevel mcp.LoggingLevel
	// Header is nil unless it came over HTTP.
	Header http.Header
}

// Client is the sender of a request, for as long as that lasts.
type Client interface {
	// Progress takes the parameters of a notification, without a token.
	Progress(params Object)
	Log(params Object)
	// Input returns the results of requests, each a method and its params, under the same names.
	Input(ctx context.Context, requests Object) (Object, error)
}

// Handle answers a request for a list, a server's tool, a prompt, a resource or a completion.
// The list of tools lacks the supervisor's own.
func (p *Proxy) Handle(ctx context.Context, r *Request) Reply {
	switch r.Method {
	case mcp.MethodToolsCall:
		return p.callTool(ctx, r)
	case mcp.MethodPromptsGet:
		e, reply := p.find(ctx, r, promptList, r.Params.Text("name"))
		if e == nil {
			return reply
		}
		return e.answer(ctx, r, promptList, r.Params.only("arguments").With("name", Quote(e.own)))
	case mcp.MethodResourcesRead:
		e, reply := p.find(ctx, r, resourceList, r.Params.Text("uri"))
		if e == nil {
			return reply
		}
		return e.answer(ctx, r, resourceList, r.Params.only("uri"))
	case mcp.MethodCompletionComplete:
		return p.complete(ctx, r)
	}
	for k := range kinds {
		if lists[k].method == r.Method {
			return p.list(ctx, r, k)
		}
	}
	return Fault(mcp.METHOD_NOT_FOUND, "the proxy has no method "+string(r.Method))
}

// list answers with one page, since not every client asks for a second.
func (p *Proxy) list(ctx context.Context, r *Request, k kind) Reply {
	if r.Params.Text("cursor") != "" {
		return Fault(mcp.INVALID_PARAMS, "the cursor is not valid; the whole list comes without one")
	}
	var values []jsontext.Value
	listed := p.settled(ctx)[k].listed
	if k == toolList {
		listed = p.listedTools()
	}
	for _, e := range listed {
		definition := e.definition
		if e.server == nil && k == toolList || e.server != nil && !p.host.Offers(e.ruleName(k)) {
			continue
		} else if k == toolList && !r.Stateless && definition.Object("outputSchema").Text("type") != "object" {
			definition = definition.Without("outputSchema") // the older revisions know no other
		}
		values = append(values, definition.JSON())
	}
	return Reply{Result: Object{{lists[k].member, Array(values...)}}}
}

// find returns an entry, or else the reply that says why there is none.
func (p *Proxy) find(ctx context.Context, r *Request, k kind, key string) (*entry, Reply) {
	look := func(c *catalog) (*entry, error) {
		if k == resourceList {
			return c.resource(key)
		} else if e, err := only(c[k].claims[key]); e != nil || err != nil {
			return e, err
		}
		return c[k].withheld[key], nil
	}
	c, awaited := p.claimed(ctx, k, key)
	e, err := look(c)
	if ctx.Err() != nil { // the wait may have been cut short
		return nil, Failure(r.Method, context.Cause(ctx))
	}
	// The name may be that of a server that is about to start again.
	for s := range p.namesakes(key) {
		if e == nil && err == nil && k != resourceList {
			_, down := s.live(ctx, slices.Contains(awaited, s))
			if e, err = look(p.catalog.Load()); e == nil && down != nil {
				err = s.blame(down)
			}
		}
	}
	if e == nil && err == nil && k == resourceList {
		e = p.soleHolder(key)
	}
	switch {
	case err != nil:
		return nil, Failure(r.Method, err)
	case e != nil:
		return e, Reply{}
	case k != resourceList:
		if k == toolList {
			p.reportDisabled(key)
		}
		return nil, Fault(mcp.INVALID_PARAMS, fmt.Sprintf("%s %.200q not found", lists[k].noun, key))
	}
	code := mcp.RESOURCE_NOT_FOUND
	if r.Stateless {
		code = mcp.INVALID_PARAMS
	}
	return nil, Reply{Error: Fault(code, "resource not found").Error.With("data", Object{{"uri", Quote(key)}}.JSON())}
}

// soleHolder gives any URI to a server that is alone in having resources.
func (p *Proxy) soleHolder(uri string) *entry {
	holders := slices.DeleteFunc(slices.Clone(p.servers), func(s *server) bool {
		l := s.current().link
		return l != nil && !l.terms.Load().has("resources")
	})
	if len(holders) != 1 {
		return nil
	}
	return &entry{key: uri, own: uri, server: holders[0]}
}

func (p *Proxy) complete(ctx context.Context, r *Request) Reply {
	ref := r.Params.Object("ref")
	k, key := resourceList, "uri"
	if ref.Text("type") == "ref/prompt" {
		k, key = promptList, "name"
	}
	e, reply := p.find(ctx, r, k, ref.Text(key))
	if e == nil {
		return reply
	}
	if e.server != nil {
		if l := e.server.current().link; l == nil || l.terms.Load().has("completions") {
			return e.answer(ctx, r, k, r.Params.only("argument", "context").With("ref", ref.With(key, Quote(e.own)).JSON()))
		}
	}
	return Reply{Result: Object{{"completion", jsontext.Value(`{"values":[]}`)}}}
}

// reportDisabled records a call of a tool that its server's declaration leaves out. A model that asks for one may have been told to.
func (p *Proxy) reportDisabled(name string) {
	for s, own := range p.namesakes(name) {
		if slices.Contains(s.DisabledTools, own) {
			p.host.Report(s.Name, s.Origin, "disabled_tools", "a call of the disabled tool "+name+" was refused", "")
		}
	}
}
