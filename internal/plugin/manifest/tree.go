package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"supervisor/internal/bom"
)

// A kind is a JSON type, named as in JSON Schema.
type kind string

const (
	object  kind = "object"
	array   kind = "array"
	str     kind = "string"
	number  kind = "number"
	boolean kind = "boolean"
	null    kind = "null"
)

// maxNesting is far above what any field has.
const maxNesting = 16

// A node is a JSON value that knows its place. Decoding into a struct would take "ID" for
// "id" and the last of two equal keys, so a reader of the file could be shown another plugin than we run.
type node struct {
	kind kind
	// key is the name in the object above. The check replaces another spelling by the field's own.
	key, path string
	line      int
	// text is a string's value, or the spelling of a number or boolean.
	text     string
	children []*node
}

// get returns a member, or nil. Like the other accessors, it takes a nil node for an empty one.
func (n *node) get(key string) *node {
	for _, child := range n.list() {
		if child.key == key {
			return child
		}
	}
	return nil
}

func (n *node) list() []*node {
	if n == nil {
		return nil
	}
	return n.children
}

func (n *node) value() string {
	if n == nil {
		return ""
	}
	return n.text
}

func (n *node) at(key string) string { return n.get(key).value() }

func (n *node) values() (texts []string) {
	for _, child := range n.list() {
		texts = append(texts, child.text)
	}
	return texts
}

type treeReader struct {
	*json.Decoder
	data []byte
	// lines is the number of line breaks before counted.
	lines, counted int
}

func readTree(data []byte) (*node, *Problem) {
	data = bom.Trim(data)
	switch {
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		return nil, &Problem{Path: "$", Message: "the file is not UTF-8 text; save it as UTF-8"}
	case len(bytes.TrimSpace(data)) == 0:
		return nil, &Problem{Path: "$", Message: `the file is empty; write an object with "id", "name" and "version"`}
	}
	r := treeReader{Decoder: json.NewDecoder(bytes.NewReader(data)), data: data}
	r.UseNumber()
	root, problem := r.read("$", 0)
	if problem != nil {
		return nil, problem
	}
	if _, err := r.Token(); !errors.Is(err, io.EOF) {
		return nil, &Problem{"$", r.line(), "text follows the end of the manifest; remove it"}
	}
	return root, nil
}

func (r *treeReader) line() int {
	upTo := int(r.InputOffset())
	r.lines, r.counted = r.lines+bytes.Count(r.data[r.counted:upTo], []byte("\n")), upTo
	return r.lines + 1
}

func (r *treeReader) token(path string) (json.Token, *Problem) {
	token, err := r.Token()
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return nil, &Problem{path, r.line(), "the file ends too early; close each string, list and object"}
	case err != nil:
		return nil, &Problem{path, r.line(), syntaxFault(err.Error())}
	}
	return token, nil
}

// syntaxFault adds the fix to the decoder's reason. That shows one byte of a character as if it were the whole.
func syntaxFault(reason string) string {
	fix := "use straight double quotes, and no comment or comma after the last entry"
	switch {
	case strings.Contains(reason, "in string literal"):
		fix = `close the string, and in it write a line break as \n and a tab as \t`
	case strings.Contains(reason, "escape"):
		fix = `write a backslash as \\`
	case strings.ContainsFunc(reason, func(r rune) bool { return r >= utf8.RuneSelf }):
		reason, fix = "a character such as a curly quote, a full-width comma or a no-break space", "use ASCII outside strings"
	}
	return "not valid JSON (" + reason + "); " + fix
}

func (r *treeReader) read(path string, depth int) (*node, *Problem) {
	token, problem := r.token(path)
	if problem != nil {
		return nil, problem
	}
	n := &node{kind: null, path: path, line: r.line()}
	switch token := token.(type) {
	case string:
		n.kind, n.text = str, token
	case json.Number:
		n.kind, n.text = number, token.String()
	case bool:
		n.kind, n.text = boolean, strconv.FormatBool(token)
	case json.Delim:
		if n.kind = array; token == '{' {
			n.kind = object
		}
		if depth == maxNesting {
			return nil, &Problem{path, n.line, fmt.Sprintf("more than %d levels of nesting; no field has that many", maxNesting)}
		}
		return n, r.readChildren(n, depth+1)
	}
	return n, nil
}

func (r *treeReader) readChildren(n *node, depth int) *Problem {
	seen := map[string]bool{}
	for r.More() {
		key, path := "", n.path+"["+strconv.Itoa(len(n.children))+"]"
		if n.kind == object {
			token, problem := r.token(n.path)
			if problem != nil {
				return problem
			}
			key, _ = token.(string) // the decoder gives nothing else here
			if path = memberPath(n.path, key); seen[key] {
				return &Problem{path, r.line(), "this key is given twice; keep one"}
			}
			seen[key] = true
		}
		child, problem := r.read(path, depth)
		if problem != nil {
			return problem
		}
		child.key, n.children = key, append(n.children, child)
	}
	_, problem := r.token(n.path)
	return problem
}

func memberPath(above, key string) string {
	isOdd := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("_-$", r)
	}
	if key == "" || len(key) > maxQuoted || strings.ContainsFunc(key, isOdd) {
		return above + "[" + quote(key) + "]"
	}
	return above + "." + key
}

const maxQuoted = 70

// quote shortens, so that a long key is not repeated in the path of everything beneath it.
func quote(s string) string {
	if len(s) > maxQuoted {
		s = strings.ToValidUTF8(s[:maxQuoted], "") + "..."
	}
	return strconv.Quote(s)
}
