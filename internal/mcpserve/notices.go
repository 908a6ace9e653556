package mcpserve

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"supervisor/internal/mcpproxy"
)

// visitor is a client that has sent initialize.
type visitor struct {
	capabilities mcpproxy.Object
	listener     *mcpproxy.Listener
	level        atomic.Pointer[mcp.LoggingLevel]
	// ready is called with each request. A stream carries notices from the first on, so that none precedes the handshake's answer.
	ready func()
	// ctx ends with the session.
	ctx context.Context
	end context.CancelFunc
}

func (r *relay) meet(ctx context.Context, e *exchange) {
	session := server.ClientSessionFromContext(ctx)
	params, _ := mcpproxy.ParamsOf(e.whole) // a client with malformed capabilities has none
	p := &visitor{capabilities: mcpproxy.ObjectOf(params.Get("capabilities").Clone()), listener: r.proxy.Listen(), ready: func() {}}
	p.ctx, p.end = context.WithCancel(e.listening)
	context.AfterFunc(p.ctx, p.listener.Close)
	if st, isStream := session.(*stream); isStream {
		p.ready = sync.OnceFunc(func() { go p.pass(p.ctx, st.write) })
	}
	if old, had := r.visitors.Swap(session.SessionID(), p); had {
		old.(*visitor).end()
	}
}

// forget does nothing without a relay.
func (r *relay) forget(session string) {
	if r != nil {
		if p, had := r.visitors.LoadAndDelete(session); had {
			p.(*visitor).end()
		}
	}
}

func (r *relay) visitorOf(ctx context.Context) *visitor {
	return r.visitor(server.ClientSessionFromContext(ctx).SessionID())
}

func (r *relay) visitor(session string) *visitor {
	stored, _ := r.visitors.Load(session)
	p, _ := stored.(*visitor)
	return p
}

func (p *visitor) logLevel() mcp.LoggingLevel {
	if level := p.level.Load(); level != nil {
		return *level
	}
	return mcp.LoggingLevelInfo
}

func (p *visitor) pass(ctx context.Context, write func(line []byte)) {
	for ctx.Err() == nil {
		for _, n := range p.listener.Next(ctx) {
			if n.Method != mcpproxy.MethodLog || mcpproxy.WantsLog(p.logLevel(), n.Params) {
				write(mcpproxy.Line(nil, n.Method, n.Params))
			}
		}
	}
}

// adjust changes what an older client is told.
func (r *relay) adjust(ctx context.Context, _ *exchange, request *mcpproxy.Request) mcpproxy.Reply {
	switch p, level := r.visitorOf(ctx), mcp.LoggingLevel(request.Params.Text("level")); {
	case p == nil:
		return mcpproxy.Fault(mcp.INVALID_REQUEST, "send initialize first")
	case request.Method == mcp.MethodResourcesSubscribe:
		return p.listener.Subscribe(ctx, request, request.Params.Text("uri"))
	case request.Method == mcp.MethodResourcesUnsubscribe:
		p.listener.Unsubscribe(request.Params.Text("uri"))
	case mcpproxy.IsLogLevel(level):
		p.level.Store(&level)
	default:
		return mcpproxy.Fault(mcp.INVALID_PARAMS, "there is no such log level")
	}
	return mcpproxy.Reply{}
}

// listChanges has the notification for each flag of a subscription's filter.
var listChanges = map[string]mcp.MCPMethod{
	"toolsListChanged": mcp.MethodNotificationToolsListChanged, "promptsListChanged": mcp.MethodNotificationPromptsListChanged,
	"resourcesListChanged": mcp.MethodNotificationResourcesListChanged,
}

// listen serves a subscription of a stateless client, until its request ends.
func (r *relay) listen(ctx context.Context, e *exchange, request *mcpproxy.Request) mcpproxy.Reply {
	listener := r.proxy.Listen()
	defer listener.Close()
	var granted mcpproxy.Object
	filter, wanted := request.Params.Object("notifications"), map[mcp.MCPMethod]bool{}
	for _, m := range filter {
		if method, known := listChanges[m.Name]; known && m.Value.Kind() == 't' {
			granted, wanted[method] = append(granted, m), true
		}
	}
	var uris []jsontext.Value
	for _, uri := range mcpproxy.Elements(filter.Get("resourceSubscriptions")) {
		if listener.Subscribe(ctx, request, mcpproxy.TextOf(uri)).Error == nil {
			uris = append(uris, uri)
		}
	}
	if uris != nil {
		granted, wanted[mcp.MethodNotificationResourceUpdated] = granted.With("resourceSubscriptions", mcpproxy.Array(uris...)), true
	}
	tag := mcpproxy.Object{}.With(mcp.MetaKeySubscriptionID, e.id).JSON()
	send := func(method mcp.MCPMethod, params mcpproxy.Object) {
		if ctx.Err() == nil {
			e.send(ctx, mcpproxy.Line(nil, method, params.With("_meta", tag)))
		}
	}
	send(mcp.MethodNotificationSubscriptionsAcknowledged, mcpproxy.Object{}.With("notifications", granted.JSON()))
	for granted != nil && ctx.Err() == nil {
		for _, n := range listener.Next(ctx) {
			if wanted[n.Method] {
				send(n.Method, n.Params)
			}
		}
	}
	return mcpproxy.Reply{Result: mcpproxy.Object{}.With("_meta", tag)}
}
