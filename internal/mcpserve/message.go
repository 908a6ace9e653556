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

	"supervisor/internal/jsonstring"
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
	// state is params.requestState. A call that has one continues an earlier call, and starts nothing.
	state string
	// envelope is the message with an empty object for the arguments of a tool call.
	envelope []byte
	// name is params.name, and whole the message as it came.
	name  string
	whole []byte
}

// needsSlot reports whether m starts one of the supervisor's own tools. An answer must get through
// while all slots are busy, and a server that hangs must take none: the proxy bounds its calls.
func (s *Server) needsSlot(m *message) bool {
	return m.method == mcp.MethodToolsCall && m.state == "" && (s.relay == nil || s.relay.isOwn[m.name])
}

// fault is a JSON-RPC error that a transport answers itself.
type fault struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func tooLarge(what string, limit int) *fault {
	return &fault{mcp.INVALID_REQUEST, fmt.Sprintf("%s may hold at most %d MiB; send less at once", what, limit>>20)}
}

// scan reads a message, and passes over its bulk only once. With a fault, it still has the id if that came before it.
func scan(line []byte) (message, *fault) {
	s := scanner{line: line, message: message{whole: line}}
	isObject, err := s.pass()
	for errors.Is(err, errShortened) {
		isObject, err = s.pass()
	}
	switch {
	case err != nil:
		return s.message, &fault{mcp.PARSE_ERROR, "the message is not valid JSON: " + err.Error()}
	case !isObject:
		return s.message, &fault{mcp.INVALID_REQUEST, "a message must be one JSON object; batches are not supported"}
	}
	s.envelope = line
	if s.method == mcp.MethodToolsCall && s.argumentsEnd > 0 {
		s.envelope = slices.Concat(s.line[:s.argumentsStart], []byte("{}"), s.line[s.argumentsEnd:])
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
	argumentsStart, argumentsEnd int
	// long holds the text of the strings that have been cut from the line, by where each was.
	long     map[int]string
	attempts int
}

var errShortened = errors.New("the line has been shortened, and needs another pass")

func (s *scanner) pass() (isObject bool, err error) {
	// Bad text and repeated names are refused later, where the answer can say which argument it is.
	s.decoder = jsontext.NewDecoder(bytes.NewBuffer(s.line), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	isObject = s.decoder.PeekKind() == '{'
	if err := s.members(s.envelopeMember); err != nil {
		return isObject, err
	}
	if _, err := s.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return isObject, errors.New("more follows the first value")
	}
	return isObject, nil
}

// offsetOf returns where the member's value starts, given its first byte.
func (s *scanner) offsetOf(first byte) int {
	afterName := int(s.decoder.InputOffset())
	return afterName + bytes.IndexByte(s.line[afterName:], first)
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
	case name == "name":
		var value jsontext.Value
		value, err = s.value()
		s.name = unquote(value)
	case name == "requestState" && s.decoder.PeekKind() == '"':
		var value jsontext.Value
		value, err = s.value()
		s.state = unquote(value)
	case name == "arguments" && s.decoder.PeekKind() == '{':
		s.argumentsStart, s.arguments = s.offsetOf('{'), nil
		err = s.members(s.argument)
		s.argumentsEnd = int(s.decoder.InputOffset())
	default:
		err = s.decoder.SkipValue()
	}
	return err
}

func (s *scanner) argument(name string) (err error) {
	argument := tools.Argument{Name: name}
	if s.decoder.PeekKind() == '"' {
		at := s.offsetOf('"')
		if argument.Text = s.long[at]; argument.Text == "" && s.cutLongString(at) {
			return errShortened
		}
	}
	if argument.Value, err = s.value(); len(s.arguments) < maxArguments {
		s.arguments = append(s.arguments, argument)
	}
	return err
}

// cutLongString checks and decodes a long string at once, and leaves an empty one in the line.
func (s *scanner) cutLongString(at int) bool {
	const short, maxAttempts = 2 << 10, 2 // each attempt may cost as much as the whole line
	if len(s.line)-at <= short || s.attempts == maxAttempts {
		return false
	}
	if _, size := jsonstring.Read(s.line[at : at+short]); size > 0 {
		return false
	}
	s.attempts++
	text, size := jsonstring.Read(s.line[at:])
	if size == 0 {
		return false
	}
	if s.long == nil {
		s.long = map[int]string{}
	}
	s.long[at], s.line = text, slices.Concat(s.line[:at], []byte(`""`), s.line[at+size:])
	return true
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
