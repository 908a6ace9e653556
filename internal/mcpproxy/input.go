package mcpproxy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
)

const (
	// maxQuestions bounds what one server asks at once.
	maxQuestions = 16
	maxQuestion  = 4 << 20
	// urlRequired is the code of an error that carries elicitations.
	urlRequired = "-32042"
)

var errLongQuestion = fmt.Errorf("it makes a request of more than %d MiB", maxQuestion>>20)

// RefusedError is a client's error in answer to a server's request.
type RefusedError struct{ Reply }

func (e *RefusedError) Error() string {
	return "the client refused its request: " + e.Reply.Error.Text("message")
}

// requested takes a request of an older server.
func (l *link) requested(m message, on *call) {
	var reply Reply
	switch {
	case m.method == mcp.MethodPing:
	case l.offer(l.callFor(on), &m):
		return
	case m.method == mcp.MethodListRoots:
		reply.Result = l.server.roots(nil)
	default:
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

// gather answers a server's requests through the client. One for roots has an answer whatever the client does.
func (s *server) gather(ctx context.Context, from *Request, requests Object) (responses Object, err error) {
	if len(requests) > maxQuestions {
		return nil, fmt.Errorf("it makes more than %d requests at once", maxQuestions)
	}
	var passed Object
	var forRoots []string
	for _, m := range requests {
		request := ObjectOf(m.Value)
		method, params := mcp.MCPMethod(request.Text("method")), Object{}
		if len(m.Value) > maxQuestion {
			return nil, errLongQuestion
		} else if passed.Get(m.Name) != nil || slices.Contains(forRoots, m.Name) {
			return nil, errors.New("it gives two requests one name")
		} else if method == mcp.MethodListRoots {
			if forRoots = append(forRoots, m.Name); from.Capabilities.Object("roots") == nil {
				continue
			}
		} else if params, err = s.admit(from.Capabilities, method, request.Object("params")); err != nil {
			return nil, err
		}
		passed = append(passed, Member{m.Name, Object{{"method", Quote(method)}, {"params", params.JSON()}}.JSON()})
	}
	var answers Object
	if len(forRoots) < len(requests) {
		answers, err = from.Client.Input(ctx, passed)
	} else if len(passed) > 0 {
		ctx, cancel := context.WithTimeout(ctx, rootsWait)
		defer cancel()
		answers, _ = from.Client.Input(ctx, passed) // without an answer the jail's roots serve
	}
	for _, m := range requests {
		if slices.Contains(forRoots, m.Name) {
			responses = append(responses, Member{m.Name, s.roots(answers.Object(m.Name)).JSON()})
		} else {
			responses = append(responses, answers.only(m.Name)...)
		}
	}
	return responses, err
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
	message := fmt.Sprintf("The MCP server %q asks this, not the supervisor, and gets your answer:%s", s.Name, quoted(question.Text("message")))
	return question.only("mode", "requestedSchema", "url", "elicitationId").With("message", Quote(message))
}

// labelledError labels the questions that an error carries.
func (s *server) labelledError(fault Object) Object {
	// A client's decoder might take another member than this for the code.
	if fault = slices.Concat(fault.only("code"), fault.Without("code")); string(fault.Get("code")) != urlRequired {
		return fault
	}
	data := fault.Object("data")
	questions := Elements(data.Get("elicitations"))
	for i, question := range questions {
		questions[i] = s.labelled(ObjectOf(question)).JSON()
	}
	return fault.With("data", data.With("elicitations", Array(questions...)).JSON())
}
