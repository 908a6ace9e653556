package configfile

import (
	"slices"
	"strings"
)

// addLines adds to a TOML table or list that has no brackets of its own.
func (d *Document) addLines(parent, child *Node) error {
	// A header cannot lead into a list's table, or between brackets, so there a dotted key does.
	path, holder := []string{child.Key}, parent
	for ; holder.parent != nil && holder.item.isEmpty(); holder = holder.parent {
		path = slices.Insert(path, 0, holder.Key)
	}
	dotted := DottedKey(path...) + " = " + TOML.Encode(child)
	whole, takesHeader := headerPath(parent)
	switch {
	case !holder.value.isEmpty():
		return d.apply(insertAt(items(parent)[0].end, ", "+dotted))
	case parent.Kind == List && (!takesHeader || child.Kind != Table):
		return errLayout
	case parent.Kind == List:
		return d.apply(d.section("[["+DottedKey(whole...)+"]]", child.Children...))
	case takesHeader && child.Kind == Table:
		for len(child.Children) == 1 && child.Children[0].Kind == Table {
			whole, child = append(whole, child.Key), child.Children[0]
		}
		return d.apply(d.section("["+DottedKey(append(whole, child.Key)...)+"]", child.Children...))
	case takesHeader && child.Kind == List && len(child.Children) == 1 && child.Children[0].Kind == Table:
		return d.apply(d.section("[["+DottedKey(append(whole, child.Key)...)+"]]", child.Children[0].Children...))
	case parent.lastLine > 0:
		return d.apply(insertAt(lineEnd(d.text, parent.lastLine), d.newline+indentAt(d.text, lastItemStart(parent))+dotted))
	case !takesHeader:
		return d.apply(insertAt(lineEnd(d.text, holder.lastLine), d.newline+dotted))
	case parent == d.Root:
		return d.apply(insertAt(d.afterPreamble(), dotted+d.newline))
	}
	return d.apply(d.section("["+DottedKey(whole...)+"]", child))
}

// headerPath returns the keys that lead to n, and whether a header of them at the file's end would mean n.
func headerPath(n *Node) (path []string, ok bool) {
	for ok = true; n.parent != nil; n = n.parent {
		if n.parent.Kind == List {
			ok = false
		} else {
			path = slices.Insert(path, 0, n.Key)
		}
	}
	return path, ok
}

func lastItemStart(table *Node) int {
	for _, item := range items(table) {
		if item.end == table.lastLine {
			return item.start
		}
	}
	return table.item.start
}

// afterPreamble passes over the comments that open a file, unless they belong to the header below them.
func (d *Document) afterPreamble() int {
	for offset := 0; ; {
		line, _, isWhole := strings.Cut(d.text[offset:], "\n")
		switch line = strings.TrimSpace(line); {
		case line == "":
			return offset
		case line[0] != '#' || !isWhole:
			return 0
		}
		offset += strings.IndexByte(d.text[offset:], '\n') + 1
	}
}

// section goes at the end, after a blank line, and leaves the file's last line break as it is.
func (d *Document) section(header string, keys ...*Node) splice {
	for _, key := range keys {
		header += d.newline + TOML.item(Table, key)
	}
	if d.text == "" {
		return insertAt(0, header+d.newline)
	}
	return insertAt(breakBefore(d.text, len(d.text)), d.newline+d.newline+header)
}

// removeLines removes the header and every "key = value" of a TOML node.
func (d *Document) removeLines(n *Node) (splices []splice) {
	var lines []*Node
	var collect func(*Node)
	collect = func(n *Node) {
		if !n.item.isEmpty() {
			lines = append(lines, n)
		}
		for _, child := range n.Children {
			if n.value.isEmpty() {
				collect(child)
			}
		}
	}
	collect(n)
	slices.SortFunc(lines, func(a, b *Node) int { return a.item.start - b.item.start })
	done := 0
	for _, line := range lines {
		gone := d.lineOf(line, done)
		splices, done = append(splices, splice{span: gone}), gone.end
	}
	return splices
}

// lineOf is what goes with a header or a "key = value", starting no earlier than an offset: its line, or only itself if a comment follows.
func (d *Document) lineOf(n *Node, earliest int) span {
	start, end := lineStart(d.text, n.item.start), lineEnd(d.text, n.item.end)
	if rest := strings.TrimLeft(d.text[n.item.end:end], " \t"); rest != "" {
		return span{n.item.start, end - len(rest)}
	}
	before := breakBefore(d.text, start)
	if isHeader := n.value.isEmpty(); isHeader && breakBefore(d.text, before) >= earliest {
		before = breakBefore(d.text, before)
	}
	if before == start || before < earliest {
		return span{start, len(d.text) - len(strings.TrimPrefix(strings.TrimPrefix(d.text[end:], "\r"), "\n"))}
	}
	return span{before, end}
}
