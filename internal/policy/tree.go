package policy

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

const (
	noBreakSpace = "\u00a0"
	// maxKeys bounds the decoder's search for duplicates, which is quadratic.
	maxKeys = 10_000
)

// A node is a TOML value with its place, which decoding into a struct would lose.
// Every spelling of a table has the kind Table, and every spelling of an array Array.
type node struct {
	key      string
	kind     unstable.Kind
	text     string
	children []*node
	line     int
	// span is the header or the "key = value" that made the node. It is empty inside a value.
	span span
}

// A span is a range of a file's bytes, counted after any byte order mark.
type span struct{ start, end int }

func (n *node) child(key string) *node {
	for _, child := range n.children {
		if child.key == key {
			return child
		}
	}
	return nil
}

// A remark is an error or a warning about a file's content. Only its text may quote the file.
type remark struct{ origin, text string }

func (r *remark) Error() string { return r.origin + ": " + r.text }

func remarkAt(origin, format string, args ...any) *remark {
	return &remark{origin, fmt.Sprintf(format, args...)}
}

func originOf(file string, line int) string { return file + ":" + strconv.Itoa(line) }

// readTree reads a document that has no byte order mark.
func readTree(file string, data []byte) (*node, error) {
	root, keys := buildTree(data)
	if keys > maxKeys {
		return nil, remarkAt(file, "a policy file may hold at most 10,000 keys; a list of any length counts as one")
	}
	return root, checkTOML(file, data)
}

// checkTOML finds what the syntax alone does not show, such as a table that is defined twice.
func checkTOML(file string, data []byte) error {
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return remarkAt(file, "the file is not UTF-8 text; save it as UTF-8")
	}
	var whole map[string]any
	err := toml.Unmarshal(data, &whole)
	if err == nil {
		return nil
	}
	hint := ""
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		file = originOf(file, line)
		// The decoder names these by their first byte, and an editor does not show them.
		if lines := bytes.Split(data, []byte("\n")); line <= len(lines) && bytes.ContainsAny(lines[line-1], noBreakSpace+"“”‘’") {
			hint = "; the line has a no-break space or a curly quote, so type it again"
		}
	}
	return remarkAt(file, "not valid TOML: %s%s", strings.TrimPrefix(err.Error(), "toml: "), hint)
}

type treeBuilder struct {
	toml unstable.Parser
	// opened finds the tables and arrays of tables that a later key or header can add to.
	opened map[edge]*node
	// The line at offset. Nodes arrive in order, so each byte is counted once.
	offset, line int
	keys         int
}

type edge struct {
	parent *node
	key    string
}

// buildTree counts each part of a dotted key. The tree means nothing unless checkTOML accepts the document.
func buildTree(data []byte) (root *node, keys int) {
	b := treeBuilder{opened: map[edge]*node{}, line: 1}
	b.toml.Reset(data)
	root = &node{kind: unstable.Table, line: 1}
	for table := root; b.toml.NextExpression(); {
		expression := b.toml.Expression()
		if expression.Kind == unstable.KeyValue {
			start := int(expression.Raw.Offset)
			b.keyValue(table, expression).span = span{start, start + int(expression.Raw.Length)}
		} else {
			table = b.header(root, expression)
		}
	}
	return root, b.keys
}

func (b *treeBuilder) advance(to unstable.Range) {
	if offset := int(to.Offset); offset > b.offset {
		b.line += bytes.Count(b.toml.Data()[b.offset:offset], []byte("\n"))
		b.offset = offset
	}
}

// descend follows a dotted key to the table that holds its last part.
func (b *treeBuilder) descend(table *node, keyed *unstable.Node) (parent *node, last *unstable.Node) {
	for it := keyed.Key(); it.Next(); last = it.Node() {
		b.advance(it.Node().Raw)
		if b.keys++; last == nil {
			continue
		}
		if table = b.open(table, string(last.Data), unstable.Table); table.kind == unstable.Array {
			table = table.children[len(table.children)-1]
		}
	}
	return table, last
}

func (b *treeBuilder) open(parent *node, key string, kind unstable.Kind) *node {
	n := b.opened[edge{parent, key}]
	if n == nil {
		n = &node{key: key, kind: kind, line: b.line}
		b.opened[edge{parent, key}], parent.children = n, append(parent.children, n)
	}
	return n
}

func (b *treeBuilder) header(root *node, header *unstable.Node) *node {
	parent, last := b.descend(root, header)
	if header.Kind == unstable.Table {
		return b.open(parent, string(last.Data), unstable.Table)
	}
	data, keyEnd := b.toml.Data(), int(last.Raw.Offset+last.Raw.Length)
	brackets := span{bytes.LastIndex(data[:last.Raw.Offset], []byte("[[")), keyEnd + bytes.Index(data[keyEnd:], []byte("]]")) + 2}
	array, table := b.open(parent, string(last.Data), unstable.Array), &node{kind: unstable.Table, line: b.line, span: brackets}
	array.children = append(array.children, table)
	return table
}

func (b *treeBuilder) keyValue(table *node, keyValue *unstable.Node) *node {
	parent, last := b.descend(table, keyValue)
	n := b.value(keyValue.Value())
	n.key, parent.children = string(last.Data), append(parent.children, n)
	return n
}

func (b *treeBuilder) value(value *unstable.Node) *node {
	b.advance(value.Raw)
	n := &node{kind: value.Kind, text: string(value.Data), line: b.line}
	for it := value.Children(); it.Next(); {
		if value.Kind == unstable.InlineTable {
			b.keyValue(n, it.Node())
		} else {
			n.children = append(n.children, b.value(it.Node()))
		}
	}
	if value.Kind == unstable.InlineTable {
		n.kind = unstable.Table
	}
	return n
}
