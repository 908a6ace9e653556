package mcpproxy

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"supervisor/internal/jsonstring"
)

// Object is a JSON object whose values stay as they were spelt. No method changes its receiver.
type Object []Member

// Member is a name and its well-formed value.
type Member struct {
	Name  string
	Value jsontext.Value
}

var errNoObject = errors.New("it is not a JSON object")

// lenient takes half a surrogate pair, which JavaScript writes when it cuts a string.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// reader yields parts of its data, which it never copies.
type reader struct {
	*jsontext.Decoder
	data []byte
}

func newReader(data []byte, options ...jsontext.Options) reader {
	return reader{jsontext.NewDecoder(bytes.NewBuffer(data), append([]jsontext.Options{lenient}, options...)...), data}
}

func (r reader) value() (jsontext.Value, error) {
	value, err := r.ReadValue()
	if err != nil {
		return nil, err
	}
	end := int(r.InputOffset())
	return r.data[end-len(value) : end : end], nil
}

// members calls visit, which must read one value, for each member of an object.
func (r reader) members(visit func(name string) error) error {
	if r.PeekKind() != '{' {
		return errNoObject
	}
	_, err := r.ReadToken()
	for err == nil {
		var token jsontext.Token
		if token, err = r.ReadToken(); err != nil || token.Kind() == '}' {
			break
		}
		err = visit(token.String())
	}
	return err
}

func (r reader) object() (Object, error) {
	o := Object{}
	err := r.members(func(name string) error {
		value, err := r.value()
		o = append(o, Member{name, value})
		return err
	})
	return o, err
}

func (r reader) end() error {
	if _, err := r.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("more follows the first value")
	}
	return nil
}

// ObjectOf returns nil for a value that is no object.
func ObjectOf(value jsontext.Value) Object {
	if value.Kind() != '{' {
		return nil
	}
	o, err := newReader(value).object()
	if err != nil {
		return nil
	}
	return o
}

// ParamsOf returns the parameters of a request. It refuses a repeated name at any depth, so that a person and a server read the same.
// It takes the line breaks out of request, since a server on stdio would read each line as a message that nobody has judged.
func ParamsOf(request []byte) (params Object, err error) {
	joinLines(request)
	r := newReader(request, jsontext.AllowDuplicateNames(false))
	err = r.members(func(name string) (err error) {
		if name == "params" && r.PeekKind() == '{' {
			params, err = r.object()
			return err
		}
		return r.SkipValue()
	})
	return params, err
}

// Elements returns nil for a value that is no array.
func Elements(value jsontext.Value) (elements []jsontext.Value) {
	r := newReader(value)
	if token, err := r.ReadToken(); err != nil || token.Kind() != '[' {
		return nil
	}
	for r.PeekKind() != ']' {
		element, err := r.value()
		if err != nil {
			return nil
		}
		elements = append(elements, element)
	}
	return elements
}

// Get returns the last value of a name, as most decoders would, or nil.
func (o Object) Get(name string) jsontext.Value {
	for _, m := range slices.Backward(o) {
		if m.Name == name {
			return m.Value
		}
	}
	return nil
}

// Text is empty for a member that is no string.
func (o Object) Text(name string) string { return TextOf(o.Get(name)) }

// Object is nil for a member that is no object.
func (o Object) Object(name string) Object { return ObjectOf(o.Get(name)) }

// Without ignores letter case, as some clients' decoders do.
func (o Object) Without(names ...string) Object {
	return slices.DeleteFunc(append(make(Object, 0, len(o)+1), o...), func(m Member) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, m.Name) })
	})
}

// With replaces a member, or with a nil value removes it.
func (o Object) With(name string, value jsontext.Value) Object {
	if o = o.Without(name); value == nil {
		return o
	}
	return append(o, Member{name, value})
}

func (o Object) only(names ...string) Object {
	kept := make(Object, 0, len(names))
	for _, name := range names {
		if value := o.Get(name); value != nil {
			kept = append(kept, Member{name, value})
		}
	}
	return kept
}

// Append appends the object's JSON, and leaves room for the end of a message.
func (o Object) Append(out []byte) []byte {
	size := 8
	for _, m := range o {
		size += len(m.Name) + len(m.Value) + len(`"":,`)
	}
	out = append(slices.Grow(out, size), '{')
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(jsonstring.Append(out, m.Name), ':'), m.Value...)
	}
	return append(out, '}')
}

// JSON returns the object as one value.
func (o Object) JSON() jsontext.Value { return o.Append(nil) }

// Quote returns a JSON string.
func Quote[T ~string](text T) jsontext.Value { return jsonstring.Append(nil, string(text)) }

// TextOf is empty for a value that is no string.
func TextOf(value jsontext.Value) string {
	if value.Kind() != '"' {
		return ""
	}
	text, _ := jsontext.AppendUnquote(nil, value) // bad text is replaced
	return string(text)
}

// Array returns the values as one.
func Array(values ...jsontext.Value) jsontext.Value {
	out := []byte{'['}
	for i, value := range values {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, value...)
	}
	return append(out, ']')
}
