package configfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"
)

func jsonString(s string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // any string can be encoded
	return strings.TrimSuffix(out.String(), "\n")
}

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
		case strings.IndexByte(blanks, c) >= 0:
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
	if bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
		reason := bad.Error()
		if strings.HasSuffix(reason, "exceeded max depth") {
			reason = "it is nested too deeply"
		}
		return nil, invalid("JSON", text, int(bad.Offset)-1, reason)
	}
	if r := (jsonReader{text: string(data)}); r.text[r.peek()] == '{' {
		return r.value(), nil
	}
	return nil, errors.New("it holds no JSON object; its settings belong between { and }")
}

// A jsonReader walks a text that is known to be valid. The library's tokens take several times as
// long, which shows in an agent's file of some megabytes, since each edit reads it again.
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

func (r *jsonReader) peek() int { return skip(r.text, r.at, blanks+",:") }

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
		for !strings.ContainsRune("]}", rune(r.text[r.peek()])) {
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

func unquoteJSON(token string) (s string) {
	if s = token[1 : len(token)-1]; strings.Contains(s, `\`) || !utf8.ValidString(s) {
		_ = json.Unmarshal([]byte(token), &s) // it is valid
	}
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
