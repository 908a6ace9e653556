package configfile

import (
	"cmp"
	"slices"
	"strings"
)

const blanks = " \t\r\n"

// skip passes over comments of either format and the given characters. It starts between two tokens.
func skip(text string, offset int, characters string) int {
	for offset < len(text) {
		rest := text[offset:]
		switch {
		case strings.IndexByte(characters, rest[0]) >= 0:
			offset++
		case rest[0] == '#' || strings.HasPrefix(rest, "//"):
			offset = lineEnd(text, offset)
		case strings.HasPrefix(rest, "/*") && strings.Contains(rest[2:], "*/"):
			offset += strings.Index(rest[2:], "*/") + len("/**/")
		default:
			return offset
		}
	}
	return offset
}

// items returns the spans between a pair of brackets, in order. A dotted key makes a table that is no item itself.
func items(n *Node) (spans []span) {
	for _, child := range n.Children {
		if child.item.isEmpty() {
			spans = append(spans, items(child)...)
		} else {
			spans = append(spans, child.item)
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	return spans
}

// commaAfter is empty, at the item's end, if there is none.
func (d *Document) commaAfter(item span) span {
	if next := skip(d.text, item.end, blanks); d.text[next] == ',' {
		return span{next, next + 1}
	}
	return span{item.end, item.end}
}

// addBetweenBrackets follows the last item's layout: its line or a new one, its indent, and its comma.
func (d *Document) addBetweenBrackets(parent *Node, item string) []splice {
	all := items(parent)
	if len(all) == 0 {
		return []splice{d.addFirst(parent, item)}
	}
	last := all[len(all)-1]
	comma := d.commaAfter(last)
	end := skip(d.text, comma.end, " \t")
	if !startsLine(d.text, last.start) || end != lineEnd(d.text, end) {
		return []splice{insertAt(last.end, ", "+item)}
	}
	line := d.newline + indentAt(d.text, last.start) + item
	if comma.isEmpty() {
		return []splice{insertAt(last.end, ","), insertAt(end, line)}
	}
	return []splice{insertAt(end, line+",")}
}

func (d *Document) addFirst(parent *Node, item string) splice {
	inside := parent.value.start + 1
	if d.Format == TOML || (parent != d.Root && !startsLine(d.text, parent.item.start)) {
		return insertAt(inside, item)
	}
	step := "  "
	if len(d.Root.Children) > 0 {
		step = cmp.Or(indentAt(d.text, d.Root.Children[0].item.start), step)
	}
	indent := d.newline + indentAt(d.text, parent.value.start)
	if end := skip(d.text, inside, " \t"); end == lineEnd(d.text, end) {
		return insertAt(end, indent+step+item)
	}
	return insertAt(inside, indent+step+item+indent)
}

func (d *Document) removeBetweenBrackets(around, n *Node) []splice {
	all, gone, comma := items(around), n.item, d.commaAfter(n.item)
	inside := span{around.value.start + 1, around.value.end - 1}
	if strings.Trim(d.text[inside.start:gone.start]+d.text[gone.end:inside.end], blanks+",") == "" {
		return []splice{{span: inside}}
	}
	if comma.start == gone.end {
		gone.end = comma.end
	}
	index := slices.Index(all, n.item)
	switch rest := d.text[gone.end:lineEnd(d.text, gone.end)]; {
	case startsLine(d.text, gone.start) && strings.Trim(rest, " \t") == "":
		gone.start = breakBefore(d.text, lineStart(d.text, gone.start))
	case startsLine(d.text, gone.start) || index == 0:
		gone.end += len(rest) - len(strings.TrimLeft(rest, " \t"))
	default:
		gone.start = len(strings.TrimRight(d.text[:gone.start], " \t"))
	}
	switch {
	case comma.isEmpty() && index > 0:
		return []splice{{span: d.commaAfter(all[index-1])}, {span: gone}}
	case !comma.isEmpty() && comma.start >= gone.end:
		return []splice{{span: gone}, {span: comma}}
	}
	return []splice{{span: gone}}
}
