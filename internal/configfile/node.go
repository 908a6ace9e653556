package configfile

import (
	"slices"
	"strings"

	"supervisor/internal/statefile"
)

// Kind is the type of a value.
type Kind uint8

// The kinds of value.
const (
	// Literal is a number, a truth value, a date or null, as it is written.
	Literal Kind = iota
	String
	List
	Table
)

// NameKey tells the tables of a list apart.
const NameKey = "name"

// A Node is a value, and if it was parsed also its place in the text.
type Node struct {
	// Key is empty in a list.
	Key      string
	Kind     Kind
	Text     string
	Children []*Node

	parent *Node
	// item starts at the key, and value after it. Both are empty for a TOML table or list that has no
	// brackets around its content, except that item is then the header, if there is one.
	item, value span
	// lastLine is the end of the last "key = value" that adds to such a table without a header in between.
	lastLine int
}

type span struct{ start, end int }

func (s span) isEmpty() bool { return s.start == s.end }

// Name is what Find calls a node: its key, or in a list its text or the name of its table.
func (n *Node) Name() string {
	switch {
	case n.parent == nil || n.parent.Kind != List:
		return n.Key
	case n.Kind != Table:
		return n.Text
	}
	if name := n.Find(NameKey); name != nil {
		return name.Text
	}
	return ""
}

// Find follows names down from n, and returns nil if one is missing. Of equal names the last counts, as in JavaScript.
func (n *Node) Find(path ...string) *Node {
	if n == nil || len(path) == 0 {
		return n
	}
	for _, child := range slices.Backward(n.Children) {
		if child.Name() == path[0] {
			return child.Find(path[1:]...)
		}
	}
	return nil
}

// IsScalar reports whether n is neither a list nor a table.
func (n *Node) IsScalar() bool { return n.Kind == Literal || n.Kind == String }

func (n *Node) add(child *Node) *Node {
	child.parent, n.Children = n, append(n.Children, child)
	return child
}

// Encode writes a value on one line. Equal values give equal text, however their strings were spelled.
func (f Format) Encode(n *Node) string {
	switch n.Kind {
	case Literal:
		return n.Text
	case String:
		return f.quote(n.Text)
	}
	items := make([]string, len(n.Children))
	for i, child := range n.Children {
		items[i] = f.item(n.Kind, child)
	}
	if n.Kind == List {
		return "[" + strings.Join(items, ", ") + "]"
	}
	return "{" + strings.Join(items, ", ") + "}"
}

func (f Format) item(in Kind, n *Node) string {
	switch {
	case in == List:
		return f.Encode(n)
	case f == JSON:
		return f.quote(n.Key) + ": " + f.Encode(n)
	}
	return DottedKey(n.Key) + " = " + f.Encode(n)
}

func (f Format) quote(s string) string {
	if f == JSON {
		return jsonString(s)
	}
	return statefile.TOMLString(s)
}

// DottedKey writes a path as TOML does.
func DottedKey(path ...string) string {
	const bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	parts := slices.Clone(path)
	for i, part := range parts {
		if part == "" || strings.Trim(part, bare) != "" {
			parts[i] = statefile.TOMLString(part)
		}
	}
	return strings.Join(parts, ".")
}
