package configfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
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
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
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
	r := jsonReader{text, json.NewDecoder(bytes.NewReader(data))}
	r.decoder.UseNumber()
	if root := r.value(); root.Kind == Table {
		return root, nil
	}
	return nil, errors.New("it holds no JSON object; its settings belong between { and }")
}

// A jsonReader walks a text that is known to be valid.
type jsonReader struct {
	text    string
	decoder *json.Decoder
}

func (r jsonReader) next() (json.Token, span) {
	start := skip(r.text, int(r.decoder.InputOffset()), blanks+",:")
	token, _ := r.decoder.Token()
	return token, span{start, int(r.decoder.InputOffset())}
}

func (r jsonReader) value() *Node {
	token, at := r.next()
	n := &Node{Text: r.text[at.start:at.end]}
	switch token := token.(type) {
	case string:
		n.Kind, n.Text = String, token
	case json.Delim:
		if n.Kind, n.Text = List, ""; token == '{' {
			n.Kind = Table
		}
		for r.decoder.More() {
			n.add(r.item(n.Kind))
		}
		_, closing := r.next()
		at.end = closing.end
	}
	n.item, n.value = at, at
	return n
}

func (r jsonReader) item(in Kind) *Node {
	if in == List {
		return r.value()
	}
	key, at := r.next()
	n := r.value()
	n.Key, _ = key.(string)
	n.item.start = at.start
	return n
}
