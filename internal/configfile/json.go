package configfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
)

func jsonString(s string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // any string can be encoded
	return strings.TrimSuffix(out.String(), "\n")
}

func isBlank(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

// strict puts spaces in the place of comments and of commas before a closing bracket, so offsets stay as they are.
func strict(text string) []byte {
	data := []byte(text)
	comma, previous := -1, byte(0)
	for i := 0; i < len(data); i++ {
		c := data[i]
		if end := i; c == '/' {
			if strings.HasPrefix(text[i:], "//") {
				end = lineEnd(text, i)
			} else if inside, ok := strings.CutPrefix(text[i:], "/*"); ok {
				length := strings.Index(inside, "*/")
				if length < 0 {
					break
				}
				end += length + len("/**/")
			}
			if end > i {
				copy(data[i:], bytes.Repeat([]byte(" "), end-i))
				i = end - 1
				continue
			}
		}
		switch {
		case isBlank(c):
			continue
		case c == '"':
			i = closingQuote(text, i)
		case (c == '}' || c == ']') && comma >= 0:
			data[comma] = ' '
		}
		if comma = -1; c == ',' && previous != '{' && previous != '[' {
			comma = i
		}
		previous = c
	}
	return data
}

func parseJSON(text string) (*Node, error) {
	data := strict(text)
	if len(bytes.Trim(data, blanks)) == 0 {
		return &Node{Kind: Table}, nil
	}
	if !json.Valid(data) {
		return nil, whyInvalid(text, data)
	}
	if r := (jsonReader{text: string(data)}); r.text[r.peek()] == '{' {
		return r.value(), nil
	}
	return nil, errors.New("it holds no JSON object; its settings belong between { and }")
}

// whyInvalid takes a text and its strict form.
func whyInvalid(text string, data []byte) error {
	bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage)))
	if !ok {
		return errors.New("it is not valid JSON; correct it")
	}
	reason := bad.Error()
	if strings.HasSuffix(reason, "exceeded max depth") {
		reason = "it is nested too deeply"
	}
	return invalid("JSON", text, int(bad.Offset)-1, reason)
}

// A jsonReader walks a strict text that is known to be valid. The library's tokens take several times as
// long, which shows in an agent's file of some megabytes.
type jsonReader struct {
	text string
	at   int
}

// next returns the next bracket or scalar.
func (r *jsonReader) next() (token string, at span) {
	at.start = r.peek()
	at.end = at.start + 1
	switch r.text[at.start] {
	case '{', '}', '[', ']':
	case '"':
		at.end = closingQuote(r.text, at.start) + 1
	default:
		at.end += strings.IndexAny(r.text[at.end:], blanks+",]}")
	}
	r.at = at.end
	return r.text[at.start:at.end], at
}

// peek moves to the next token, and returns its offset.
func (r *jsonReader) peek() int {
	for c := r.text[r.at]; isBlank(c) || c == ',' || c == ':'; c = r.text[r.at] {
		r.at++
	}
	return r.at
}

func (r *jsonReader) value() *Node {
	token, at := r.next()
	n := &Node{Text: token}
	switch token[0] {
	case '"':
		n.Kind, n.Text = String, unquoteJSON(token)
	case '{', '[':
		if n.Kind, n.Text = List, ""; token == "{" {
			n.Kind = Table
		}
		for c := r.text[r.peek()]; c != ']' && c != '}'; c = r.text[r.peek()] {
			n.add(r.item(n.Kind))
		}
		_, closing := r.next()
		at.end = closing.end
	}
	n.item, n.value = at, at
	return n
}

func (r *jsonReader) item(in Kind) *Node {
	if in == List {
		return r.value()
	}
	key, at := r.next()
	n := r.value()
	n.Key, n.item.start = unquoteJSON(key), at.start
	return n
}

func unquoteJSON(token string) string {
	// Go reads JSON's escapes the same way and much faster, apart from "\/" and surrogates, which it refuses.
	if s, err := strconv.Unquote(token); err == nil {
		return s
	}
	var s string
	_ = json.Unmarshal([]byte(token), &s) // it is valid
	return s
}

// closingQuote returns where the string that starts at open ends, or an offset past the text.
func closingQuote(text string, open int) (i int) {
	for i = open + 1; i < len(text) && text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i
}
