package configfile

import (
	"errors"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// maxKeys bounds the decoder's search for duplicates, which is quadratic.
const maxKeys = 10_000

type tomlReader struct {
	text string
	// opened finds the tables and lists that a later key or header can add to.
	opened map[edge]*Node
	keys   int
}

type edge struct {
	parent *Node
	key    string
}

func parseTOML(text string) (*Node, error) {
	r, root := tomlReader{text: text, opened: map[edge]*Node{}}, &Node{Kind: Table}
	var parser unstable.Parser
	parser.Reset([]byte(text))
	for table := root; parser.NextExpression(); {
		if expression := parser.Expression(); expression.Kind == unstable.KeyValue {
			n := r.keyValue(table, expression)
			for above := n.parent; above != table.parent; above = above.parent {
				above.lastLine = n.item.end
			}
		} else {
			table = r.header(root, expression)
		}
	}
	if r.keys > maxKeys {
		return nil, errors.New("it has more than 10,000 keys; remove those that you no longer need")
	}
	// The tree means nothing unless this passes too: a table can be defined twice, for one.
	err := toml.Unmarshal([]byte(text), new(map[string]any))
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		lines := strings.SplitAfterN(text, "\n", max(line, 1))
		return nil, invalid("TOML", text, len(text)-len(lines[len(lines)-1]), strings.TrimPrefix(bad.Error(), "toml: "))
	} else if err != nil {
		return nil, errors.New("it is not valid TOML; correct it")
	}
	return root, nil
}

func spanOf(n *unstable.Node) span { return span{int(n.Raw.Offset), int(n.Raw.Offset + n.Raw.Length)} }

// descend follows a dotted key to the table that holds its last part.
func (r *tomlReader) descend(table *Node, keyed *unstable.Node) (parent *Node, last string, at span) {
	for it := keyed.Key(); it.Next(); r.keys++ {
		if at.isEmpty() {
			at.start = spanOf(it.Node()).start
		} else if table = r.open(table, last, Table); table.Kind == List {
			table = table.Children[len(table.Children)-1]
		}
		last, at.end = string(it.Node().Data), spanOf(it.Node()).end
	}
	return table, last, at
}

func (r *tomlReader) open(parent *Node, key string, kind Kind) *Node {
	if r.opened[edge{parent, key}] == nil {
		r.opened[edge{parent, key}] = parent.add(&Node{Key: key, Kind: kind})
	}
	return r.opened[edge{parent, key}]
}

func (r *tomlReader) header(root *Node, header *unstable.Node) (table *Node) {
	parent, key, at := r.descend(root, header)
	brackets := 1
	if header.Kind == unstable.Table {
		table = r.open(parent, key, Table)
	} else {
		table, brackets = r.open(parent, key, List).add(&Node{Kind: Table}), 2
	}
	table.item = span{len(strings.TrimRight(r.text[:at.start], " \t")) - brackets, skip(r.text, at.end, " \t") + brackets}
	table.lastLine = table.item.end
	return table
}

func (r *tomlReader) keyValue(table *Node, keyValue *unstable.Node) *Node {
	parent, key, at := r.descend(table, keyValue)
	n := r.value(keyValue.Value(), skip(r.text, at.end, " \t="))
	n.Key, n.item.start = key, at.start
	return parent.add(n)
}

// value finds the end of a list or table itself, since the parser gives only that of a scalar.
func (r *tomlReader) value(value *unstable.Node, start int) *Node {
	n, end := &Node{Text: string(value.Data)}, start+len(value.Data)
	switch value.Kind {
	case unstable.String:
		n.Kind, end = String, spanOf(value).end
	case unstable.Array, unstable.InlineTable:
		if n.Kind, n.Text, end = List, "", start+1; value.Kind == unstable.InlineTable {
			n.Kind = Table
		}
		for it := value.Children(); it.Next(); {
			if n.Kind == Table {
				end = r.keyValue(n, it.Node()).item.end
			} else {
				end = n.add(r.value(it.Node(), skip(r.text, end, blanks+","))).item.end
			}
		}
		end = skip(r.text, end, blanks+",") + 1
	}
	n.item, n.value = span{start, end}, span{start, end}
	return n
}
