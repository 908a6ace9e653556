package mcpserve

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"supervisor/internal/approval"
	"supervisor/internal/mcpproxy"
)

// relay answers from the proxy. The library would lose parts of a server's JSON, so it only checks a
// request's revision, session and headers. The relay answers in the hook that follows those checks.
type relay struct {
	server *Server
	proxy  *mcpproxy.Proxy
	isOwn  map[string]bool
	// ownTools are the definitions of those that are listed.
	ownTools func() []jsontext.Value
	visitors sync.Map // session id -> *visitor
}

// relayed is an answer of the relay's.
type relayed struct {
	mcpproxy.Reply
	stateless bool
}

func newRelay(s *Server, proxy *mcpproxy.Proxy, hooks *server.Hooks) *relay {
	r := &relay{server: s, proxy: proxy, isOwn: map[string]bool{}}
	definitions := s.tools.Definitions()
	slices.SortFunc(definitions, func(a, b mcp.Tool) int { return strings.Compare(a.Name, b.Name) })
	for _, tool := range definitions {
		r.isOwn[tool.Name] = true
	}
	r.ownTools = sync.OnceValue(func() (listed []jsontext.Value) {
		for _, tool := range definitions {
			if encoded, err := json.Marshal(tool); err == nil && s.tools.IsListed(tool.Name) {
				listed = append(listed, encoded)
			}
		}
		return listed
	})
	hooks.AddBeforeAny(r.intercept)
	hooks.AddAfterInitialize(func(_ context.Context, _ any, _ *mcp.InitializeRequest, result *mcp.InitializeResult) {
		result.Instructions += proxy.Instructions()
	})
	hooks.AddAfterDiscover(func(_ context.Context, _ any, _ *mcp.DiscoverRequest, result *mcp.DiscoverResult) {
		result.Instructions += proxy.Instructions()
	})
	hooks.AddOnUnregisterSession(func(_ context.Context, session server.ClientSession) { r.forget(session.SessionID()) })
	return r
}

// options declare everything, since the handshake does not wait to learn what the servers have.
func (r *relay) options() []server.ServerOption {
	return []server.ServerOption{
		server.WithToolCapabilities(true), server.WithPromptCapabilities(true), server.WithResourceCapabilities(true, true),
		server.WithLogging(), server.WithCompletions(),
	}
}

func (r *relay) intercept(ctx context.Context, _ any, method mcp.MCPMethod, decoded any) {
	e, ok := ctx.Value(exchangeKey{}).(*exchange)
	if !ok {
		return
	}
	var handle func(context.Context, *exchange, *mcpproxy.Request) mcpproxy.Reply
	switch method {
	case mcp.MethodInitialize:
		r.meet(ctx, e)
		return
	case mcp.MethodToolsCall:
		// The name that decided on a slot must be the one that runs.
		if name := decoded.(*mcp.CallToolRequest).Params.Name; r.isOwn[name] && name == e.name {
			return
		} else if r.isOwn[name] {
			decoded.(*mcp.CallToolRequest).Params.Name = ""
		}
		handle = r.call
	case mcp.MethodPromptsGet, mcp.MethodResourcesRead, mcp.MethodCompletionComplete:
		handle = r.call
	case mcp.MethodToolsList, mcp.MethodPromptsList, mcp.MethodResourcesList, mcp.MethodResourcesTemplatesList:
		handle = r.list
	case mcp.MethodSetLogLevel, mcp.MethodResourcesSubscribe, mcp.MethodResourcesUnsubscribe:
		handle = r.adjust
	case mcp.MethodSubscriptionsListen:
		decoded.(*mcp.SubscriptionsListenRequest).Params.Notifications = mcp.SubscriptionFilter{} // or the library would wait too
		handle = r.listen
	default:
		return
	}
	request, err := r.requestOf(ctx, e)
	if err != nil {
		e.relayed.Store(&relayed{mcpproxy.Fault(mcp.INVALID_PARAMS, "the parameters are malformed: "+err.Error()), request.Stateless})
		return
	}
	e.relayed.Store(&relayed{r.dress(request, handle(ctx, e, request)), request.Stateless})
}

func (r *relay) requestOf(ctx context.Context, e *exchange) (*mcpproxy.Request, error) {
	params, err := mcpproxy.ParamsOf(e.whole)
	request := &mcpproxy.Request{Method: e.method, Params: params, Header: e.header, Stateless: server.IsModernRequest(ctx)}
	if request.Stateless {
		meta := params.Object("_meta")
		request.Capabilities, request.LogLevel = meta.Object(mcp.MetaKeyClientCapabilities), mcp.LoggingLevel(meta.Text(mcp.MetaKeyLogLevel))
	} else if p := r.visitorOf(ctx); p != nil {
		p.ready()
		request.Capabilities, request.LogLevel = p.capabilities, p.logLevel()
	}
	return request, err
}

// dress gives a result what the client's revision wants of every one, whichever the server speaks.
func (r *relay) dress(request *mcpproxy.Request, reply mcpproxy.Reply) mcpproxy.Reply {
	result := reply.Result
	meta := result.Object("_meta")
	switch {
	case reply.Error != nil:
		return reply
	case !request.Stateless && meta.Get(mcp.MetaKeyServerInfo) == nil:
		return reply
	case !request.Stateless && len(meta) == 1:
		return mcpproxy.Reply{Result: result.Without("_meta")}
	case !request.Stateless:
		return mcpproxy.Reply{Result: result.With("_meta", meta.Without(mcp.MetaKeyServerInfo).JSON())}
	}
	result = result.With("_meta", meta.With(mcp.MetaKeyServerInfo, r.proxy.Info()).JSON())
	if result.Get("resultType") != nil {
		return mcpproxy.Reply{Result: result}
	}
	switch request.Method {
	case mcp.MethodToolsList, mcp.MethodPromptsList, mcp.MethodResourcesList, mcp.MethodResourcesTemplatesList, mcp.MethodResourcesRead:
		if result.Get("ttlMs") == nil || result.Get("cacheScope") == nil {
			result = result.With("ttlMs", jsontext.Value("0")).With("cacheScope", mcpproxy.Quote(mcp.CacheScopePrivate))
		}
	default:
	}
	return mcpproxy.Reply{Result: result.With("resultType", mcpproxy.Quote(mcp.ResultTypeComplete))}
}

func (r *relay) list(ctx context.Context, _ *exchange, request *mcpproxy.Request) mcpproxy.Reply {
	reply := r.proxy.Handle(ctx, request)
	if request.Method == mcp.MethodToolsList && reply.Error == nil {
		reply.Result = reply.Result.With("tools", mcpproxy.Array(slices.Concat(r.ownTools(), mcpproxy.Elements(reply.Result.Get("tools")))...))
	}
	return reply
}

// call passes on a request during which the supervisor or the server may have questions.
func (r *relay) call(ctx context.Context, e *exchange, request *mcpproxy.Request) mcpproxy.Reply {
	_, forms := clientOf(ctx)
	declares := func(capability string) bool { return request.Capabilities.Get(capability) != nil }
	if request.Stateless && (e.state != "" || declares("elicitation") || declares("sampling") || declares("roots")) {
		return r.callResumably(ctx, e, request, forms)
	}
	asker := &requester{asked: &r.server.asked, exchange: e, request: ctx}
	c := &courier{input: asker.input}
	c.attach(ctx, e, request)
	if request.Client = c; forms {
		ctx = approval.WithAsker(ctx, asker)
	}
	return r.proxy.Handle(ctx, request)
}
