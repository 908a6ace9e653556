package mcpproxy

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"supervisor/internal/text"
)

const (
	// maxQuestions bounds what one server asks at once.
	maxQuestions = 16
	maxQuestion  = 4 << 20
	// urlRequired is the code of an error that carries elicitations.
	urlRequired = "-32042"
)

// RefusedError is a client's error in answer to a server's request.
type RefusedError struct{ Reply }

func (e *RefusedError) Error() string {
	return "the client refused its request: " + e.Reply.Error.Text("message")
}

// requested takes a request of an older server.
func (l *link) requested(m message, on *call) {
	var reply Reply
	switch m.method {
	case mcp.MethodPing:
	case mcp.MethodListRoots:
		reply.Result = l.server.roots()
	default:
		if l.callFor(on).offer(&m) {
			return
		}
		reply = Fault(mcp.INVALID_REQUEST, "the supervisor passes a request on only during a client's call")
	}
	l.transport.tell(reply.Append(nil, m.id))
}

func (l *link) relayQuestion(ctx context.Context, from *Request, m *message) {
	const key = "request"
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reply := Fault(mcp.INVALID_REQUEST, "too many requests are open, or this id is in use")
	if l.startAsking(m.id, cancel) {
		request := Object{{"method", Quote(m.method)}, {"params", m.params.JSON()}}
		responses, err := l.server.gather(ctx, from, Object{{key, request.JSON()}})
		l.stopAsking(m.id)
		if refused, ok := errors.AsType[*RefusedError](err); ok {
			reply = refused.Reply
		} else if err != nil {
			reply = Fault(mcp.INVALID_REQUEST, err.Error())
		} else if reply = (Reply{Result: responses.Object(key)}); reply.Result == nil {
			reply = Fault(mcp.INTERNAL_ERROR, "the client gave no answer")
		}
	}
	l.transport.tell(reply.Append(nil, m.id))
}

func (l *link) startAsking(id jsontext.Value, cancel context.CancelFunc) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.asking) >= maxQuestions || l.asking[string(id)] != nil {
		return false
	}
	l.asking[string(id)] = cancel
	return true
}

func (l *link) stopAsking(id jsontext.Value) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if cancel := l.asking[string(id)]; cancel != nil {
		cancel()
		delete(l.asking, string(id))
	}
}

// gather answers a server's requests: those for roots itself, and the others through the client.
func (s *server) gather(ctx context.Context, from *Request, requests Object) (Object, error) {
	if len(requests) > maxQuestions {
		return nil, fmt.Errorf("it makes more than %d requests at once", maxQuestions)
	}
	var own, passed Object
	for _, m := range requests {
		request := ObjectOf(m.Value)
		method := mcp.MCPMethod(request.Text("method"))
		if method == mcp.MethodListRoots {
			own = append(own, Member{m.Name, s.roots().JSON()})
			continue
		} else if len(m.Value) > maxQuestion {
			return nil, fmt.Errorf("it makes a request of more than %d MiB", maxQuestion>>20)
		}
		params, err := s.admit(from.Capabilities, method, request.Object("params"))
		if err != nil {
			return nil, err
		}
		passed = append(passed, Member{m.Name, Object{{"method", Quote(method)}, {"params", params.JSON()}}.JSON()})
	}
	if len(passed) == 0 {
		return own, nil
	}
	responses, err := from.Client.Input(ctx, passed)
	for _, m := range passed {
		own = append(own, responses.only(m.Name)...)
	}
	return own, err
}

// admit returns the parameters that a client with these capabilities is sent.
func (s *server) admit(declared Object, method mcp.MCPMethod, params Object) (Object, error) {
	switch method {
	case mcp.MethodElicitationCreate:
		modes, mode := declared.Object("elicitation"), "form"
		if params.Text("mode") == "url" {
			mode = "url"
		}
		if modes.Get(mode) == nil && (mode == "url" || modes == nil || modes.Get("url") != nil) {
			return nil, fmt.Errorf("it has a question for the user, and the client does not support %s elicitation", mode)
		}
		return s.labelled(params), nil
	case mcp.MethodSamplingCreateMessage:
		if !s.Sampling {
			return nil, errors.New("it asks for a completion by the client's model, and its declaration does not allow sampling")
		} else if declared.Object("sampling") == nil {
			return nil, errors.New("it asks for a completion by the client's model, and the client does not support sampling")
		}
		return params.Without("includeContext", "task", "_meta"), nil // the context is the user's conversation
	}
	return nil, errors.New("it makes a request of a kind that the supervisor does not pass on")
}

// labelled keeps a question from passing for the supervisor's: no line of the server's starts at the margin,
// and no member is left by which a client might tell an approval.
func (s *server) labelled(question Object) Object {
	var out strings.Builder
	fmt.Fprintf(&out, "The MCP server %q asks this, not the supervisor, and gets your answer:", s.Name)
	for line := range strings.Lines(question.Text("message")) {
		out.WriteString("\n  | " + text.Safe(strings.TrimRight(line, "\r\n")))
	}
	return question.only("mode", "requestedSchema", "url", "elicitationId").With("message", Quote(out.String()))
}

// labelledError labels the questions that an error carries.
func (s *server) labelledError(fault Object) Object {
	if string(fault.Get("code")) != urlRequired {
		return fault
	}
	data := fault.Object("data")
	questions := Elements(data.Get("elicitations"))
	for i, question := range questions {
		questions[i] = s.labelled(ObjectOf(question)).JSON()
	}
	return fault.With("data", data.With("elicitations", Array(questions...)).JSON())
}

func (s *server) roots() Object {
	var roots []jsontext.Value
	for _, root := range s.Roots {
		roots = append(roots, Object{{"uri", Quote((&url.URL{Scheme: "file", Path: root}).String())}, {"name", Quote(path.Base(root))}}.JSON())
	}
	return Object{{"roots", Array(roots...)}}
}
