package mcpproxy

import (
	"bytes"
	"strconv"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"supervisor/internal/bom"
)

// Reply is the answer to a request: an error if it has one, and otherwise a result.
type Reply struct{ Result, Error Object }

// Fault returns a JSON-RPC error.
func Fault(code int, message string) Reply {
	return Reply{Error: Object{{"code", number(code)}, {"message", Quote(message)}}}
}

// Failure returns an error of the proxy's own, for a tool as a result that the model can read.
func Failure(method mcp.MCPMethod, err error) Reply {
	if method != mcp.MethodToolsCall {
		return Fault(mcp.INTERNAL_ERROR, err.Error())
	}
	return Reply{Result: Object{{"content", Array(textContent(err.Error()))}, {"isError", yes}}}
}

var yes, empty = jsontext.Value("true"), jsontext.Value("{}")

func textContent(text string) jsontext.Value {
	return Object{{"type", Quote("text")}, {"text", Quote(text)}}.JSON()
}

func number(n int) jsontext.Value { return strconv.AppendInt(nil, int64(n), 10) }

// Append appends the line that answers the request id.
func (r Reply) Append(out []byte, id jsontext.Value) []byte {
	out = append(append(out, `{"jsonrpc":"2.0","id":`...), id...)
	if r.Error != nil {
		return append(r.Error.Append(append(out, `,"error":`...)), "}\n"...)
	}
	return append(r.Result.Append(append(out, `,"result":`...)), "}\n"...)
}

// Line returns a request, or with a nil id a notification.
func Line(id jsontext.Value, method mcp.MCPMethod, params Object) []byte {
	out := append(make([]byte, 0, 256), `{"jsonrpc":"2.0",`...)
	if id != nil {
		out = append(append(append(out, `"id":`...), id...), ',')
	}
	out = append(append(out, `"method":`...), Quote(method)...)
	return append(params.Append(append(out, `,"params":`...)), "}\n"...)
}

// message is any message of JSON-RPC. It shares the memory of its line.
type message struct {
	Reply
	// id is nil unless it is a string or a number.
	id     jsontext.Value
	method mcp.MCPMethod
	params Object
}

// joinLines turns each line break into a tab. A string may hold neither, so the JSON means what it did.
func joinLines(data []byte) {
	for _, lineBreak := range []byte("\r\n") {
		for rest := data; ; {
			at := bytes.IndexByte(rest, lineBreak)
			if at < 0 {
				break
			}
			rest[at], rest = '\t', rest[at:]
		}
	}
}

// parse passes over a message once, and may change data. What it returns is UTF-8
// without a line break, and so cannot end the line or event that carries it to a client.
func parse(data []byte) (m message, err error) {
	if !utf8.Valid(data) {
		data = bytes.ToValidUTF8(data, []byte("\uFFFD"))
	}
	joinLines(data)
	r := newReader(bom.Trim(data))
	parts := map[string]*Object{"result": &m.Result, "error": &m.Error, "params": &m.params}
	err = r.members(func(name string) (err error) {
		if part := parts[name]; part != nil && r.PeekKind() == '{' {
			*part, err = r.object()
			return err
		}
		value, err := r.value()
		if kind := value.Kind(); name == "id" && (kind == '"' || kind == '0') {
			m.id = value
		} else if name == "method" {
			m.method = mcp.MCPMethod(TextOf(value))
		}
		return err
	})
	if err != nil {
		return message{}, err
	}
	return m, r.end()
}

// ReplyIn returns what a client's response holds, in memory of its own.
func ReplyIn(response []byte) Reply {
	m, err := parse(bytes.Clone(response))
	if err != nil || !m.isWellFormed() {
		return Fault(mcp.INTERNAL_ERROR, "the client's answer is malformed")
	}
	return m.Reply
}

func (r Reply) isWellFormed() bool {
	if r.Error == nil {
		return r.Result != nil
	}
	_, err := strconv.Atoi(string(r.Error.Get("code")))
	return err == nil && r.Error.Get("message").Kind() == '"'
}
