// Package mcpserve carries the tools over MCP: on standard streams and on HTTP.
//
// mcp-go answers the protocol's messages, but decodes each several times. So both
// transports take a call's arguments out of its message before the library sees
// it, and hand them to the tool through the context.
package mcpserve

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"supervisor/internal/approval"
	"supervisor/internal/mcpproxy"
	"supervisor/internal/tools"
)

const (
	// maxRunning bounds the tool calls that one transport runs, or holds the results of.
	maxRunning = 64
	// maxMessage bounds one message from a client.
	maxMessage = 32 << 20
	// maxEnvelope bounds what is left of a message without a tool's arguments.
	maxEnvelope = 1 << 20
)

// Toolbox is what a server offers. If a client can answer questions, the context of Call has an
// approval.Asker, which must not be in use once Call has returned.
type Toolbox interface {
	Instructions() string
	// Definitions returns every tool that may be called; IsListed picks those that clients are told of.
	Definitions() []mcp.Tool
	IsListed(name string) bool
	Call(ctx context.Context, name string, arguments tools.Arguments) *mcp.CallToolResult
}

// Server is one MCP server, for any number of transports.
type Server struct {
	mcp   *server.MCPServer
	tools Toolbox
	// asked and suspended are the questions that clients have yet to answer, in the older and the stateless revisions.
	asked     asked
	suspended suspended
	// relay is nil without a proxy.
	relay *relay
}

// New returns a server of the tools, and of what the proxy offers unless that is nil.
func New(version string, toolbox Toolbox, proxy *mcpproxy.Proxy) *Server {
	var hooks server.Hooks
	hooks.AddAfterListTools(func(_ context.Context, _ any, _ *mcp.ListToolsRequest, list *mcp.ListToolsResult) {
		list.Tools = slices.DeleteFunc(slices.Clone(list.Tools), func(t mcp.Tool) bool { return !toolbox.IsListed(t.Name) })
	})
	hooks.AddAfterInitialize(func(ctx context.Context, _ any, request *mcp.InitializeRequest, _ *mcp.InitializeResult) {
		if st, ok := server.ClientSessionFromContext(ctx).(*stream); ok {
			st.hasForms.Store(hasForms(&request.Params.Capabilities))
		}
	})
	s := &Server{tools: toolbox}
	options := []server.ServerOption{
		server.WithToolCapabilities(false), server.WithInstructions(toolbox.Instructions()), server.WithHooks(&hooks), server.WithRecovery(),
	}
	if proxy != nil {
		s.relay = newRelay(s, proxy, &hooks)
		options = append(options, s.relay.options()...)
	}
	s.mcp = server.NewMCPServer("supervisor", version, options...)
	for _, tool := range toolbox.Definitions() {
		s.mcp.AddTool(tool, s.callTool)
	}
	return s
}

// exchange is what a transport adds to a request.
type exchange struct {
	*message
	// header is nil on a stream.
	header http.Header
	// send writes a line, which must reach the client before the result or never. Its context is the handler's.
	send func(context.Context, []byte)
	// listening ends when the transport can bring no more answers.
	listening context.Context
	// kept is set by the handler if the call outlives the request, and with it the memory of the arguments.
	kept bool
	// relayed is set if the proxy has answered. The library's own answer is then dropped.
	relayed atomic.Pointer[relayed]
}

type exchangeKey struct{}

func (e *exchange) attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, exchangeKey{}, e)
}

func (s *Server) callTool(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	e := ctx.Value(exchangeKey{}).(*exchange)
	if arguments := request.Params.Arguments; arguments != nil {
		if _, isObject := arguments.(map[string]any); !isObject {
			return mcp.NewToolResultError("the arguments must be a JSON object"), nil
		}
	}
	if meta := request.Params.Meta; meta != nil && meta.ProgressToken != nil {
		defer reportProgress(meta.ProgressToken, func(n mcp.ProgressNotification) {
			if ctx.Err() == nil {
				e.send(ctx, outgoing(nil, n.Method, n.Params))
			}
		})()
	}
	switch stateless, forms := clientOf(ctx); {
	case e.state != "":
		return s.resume(ctx, e, &request.Params, forms), nil
	case forms && stateless:
		return s.callResumably(ctx, e, request.Params.Name), nil
	case forms:
		ctx = approval.WithAsker(ctx, &requester{asked: &s.asked, exchange: e, request: ctx})
	}
	return s.tools.Call(ctx, request.Params.Name, e.arguments), nil
}

// slots lets a bounded number of calls run.
type slots chan struct{}

// take waits for a slot, and reports false if the context ended first.
func (s slots) take(ctx context.Context) bool {
	select {
	case s <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s slots) give() { <-s }

func (s slots) tryTake() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}
