package mcpserve

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"supervisor/internal/tools"
)

// maxArguments is more than any tool takes, so a call that is cut off there is refused all the same.
const maxArguments = 64

// message is what a transport needs to know of a client's message. It shares the line's memory.
type message struct {
	// id is nil unless it is a string or a number.
	id     jsontext.Value
	method mcp.MCPMethod
	// cancels is params.requestId.
	cancels   jsontext.Value
	arguments tools.Arguments
	// envelope is the message with an empty object for the arguments of a tool call.
	envelope []byte
}

// fault is a JSON-RPC error that a transport answers itself.
type fault struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func tooLarge(what string, limit int) *fault {
	return &fault{mcp.INVALID_REQUEST, fmt.Sprintf("%s may hold at most %d MiB; send less at once", what, limit>>20)}
}

// scan reads a message in one pass. With a fault, it still has the id if that came before it.
func scan(line []byte) (message, *fault) {
	// Bad text and repeated names are refused later, where the answer can say which argument it is.
	s := scanner{line: line, decoder: jsontext.NewDecoder(bytes.NewBuffer(line),
		jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))}
	isObject := s.decoder.PeekKind() == '{'
	err := s.members(s.envelopeMember)
	if err == nil {
		if _, after := s.decoder.ReadToken(); !errors.Is(after, io.EOF) {
			err = errors.New("more follows the first value")
		}
	}
	switch {
	case err != nil:
		return s.message, &fault{mcp.PARSE_ERROR, "the message is not valid JSON: " + err.Error()}
	case !isObject:
		return s.message, &fault{mcp.INVALID_REQUEST, "a message must be one JSON object; batches are not supported"}
	}
	s.envelope = line
	if s.method == mcp.MethodToolsCall && s.argumentsEnd > 0 {
		s.envelope = slices.Concat(line[:s.argumentsStart], []byte("{}"), line[s.argumentsEnd:])
	}
	if len(s.envelope) > maxEnvelope {
		return s.message, tooLarge("apart from a tool's arguments, a message", maxEnvelope)
	}
	return s.message, nil
}

type scanner struct {
	message
	line                         []byte
	decoder                      *jsontext.Decoder
	argumentsStart, argumentsEnd int64
}

// members calls visit, which must read one value, for each member of the next
// value. It skips a value that is no object.
func (s *scanner) members(visit func(name string) error) error {
	if s.decoder.PeekKind() != '{' {
		return s.decoder.SkipValue()
	}
	_, err := s.decoder.ReadToken()
	for err == nil {
		var token jsontext.Token
		if token, err = s.decoder.ReadToken(); err != nil || token.Kind() == '}' {
			break
		}
		err = visit(token.String())
	}
	return err
}

// value reads the next value as a part of the line, which outlives the decoder's next read.
func (s *scanner) value() (jsontext.Value, error) {
	value, err := s.decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	end := int(s.decoder.InputOffset())
	return s.line[end-len(value) : end : end], nil
}

func (s *scanner) envelopeMember(name string) error {
	if name == "params" {
		return s.members(s.parameter)
	}
	value, err := s.value()
	switch kind := value.Kind(); {
	case name == "id" && (kind == '"' || kind == '0'):
		s.id = value
	case name == "method" && kind == '"':
		s.method = mcp.MCPMethod(unquote(value))
	}
	return err
}

func (s *scanner) parameter(name string) (err error) {
	switch {
	case name == "requestId":
		s.cancels, err = s.value()
	case name == "arguments" && s.decoder.PeekKind() == '{':
		afterName := s.decoder.InputOffset()
		s.argumentsStart = afterName + int64(bytes.IndexByte(s.line[afterName:], '{'))
		s.arguments = nil
		err = s.members(s.argument)
		s.argumentsEnd = s.decoder.InputOffset()
	default:
		err = s.decoder.SkipValue()
	}
	return err
}

func (s *scanner) argument(name string) error {
	value, err := s.value()
	if len(s.arguments) < maxArguments {
		s.arguments = append(s.arguments, tools.Argument{Name: name, Value: value})
	}
	return err
}

func unquote(value jsontext.Value) string {
	text, _ := jsontext.AppendUnquote(nil, value) // bad text is replaced, and then matches nothing
	return string(text)
}

// requestKey is equal for two spellings of one id.
func requestKey(id jsontext.Value) string {
	if id.Kind() == '"' {
		return `"` + unquote(id)
	}
	return string(id)
}

var lastID = regexp.MustCompile(`[{,]\s*"id"\s*:\s*(0|-?[1-9]\d*|"[ !#-\[\]-~]*")\s*}\s*$`)

// idOfOversized finds the id in the two ends of a message that was not kept. Without
// it the client could not tell which request failed, and would wait.
func idOfOversized(head, tail []byte) jsontext.Value {
	if match := lastID.FindSubmatch(tail); match != nil {
		return match[1]
	}
	m, _ := scan(head)
	return m.id
}
