// Package configfile changes single values in other programs' settings, which are TOML or JSON
// with comments. An edit leaves every other byte as it is, and removing what was added gives the
// text back. No error quotes the file, since settings hold tokens.
package configfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"supervisor/internal/bom"
	"supervisor/internal/statefile"
)

// Format is a file's syntax.
type Format uint8

// The formats.
const (
	JSON Format = iota
	TOML
)

// FormatOf goes by a file's name.
func FormatOf(path string) Format {
	if strings.HasSuffix(path, ".toml") {
		return TOML
	}
	return JSON
}

// MaxSize bounds a file. Claude Code keeps history among its settings.
const MaxSize = 32 << 20

// A Document is a valid file whose top is a table. Each edit makes a new tree, so nodes from before are stale.
type Document struct {
	Format Format
	Root   *Node

	mark, text, newline string
}

// Parse reads a file. One that holds nothing is an empty table.
func Parse(format Format, data []byte) (*Document, error) {
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("it is not UTF-8 text; save it as UTF-8")
	}
	d := &Document{Format: format, newline: statefile.Newline(data)}
	text, hasMark := strings.CutPrefix(string(data), bom.Mark)
	if hasMark {
		d.mark = bom.Mark
	}
	return d, d.read(text)
}

func (d *Document) read(text string) error {
	parse := parseJSON
	if d.Format == TOML {
		parse = parseTOML
	}
	root, err := parse(text)
	if err == nil {
		d.Root, d.text = root, text
	}
	return err
}

// invalid names the line at an offset. The parsers' reasons go on to quote the file, so they are cut there.
func invalid(format, text string, offset int, reason string) error {
	offset = min(max(offset, 0), len(text))
	line, _, _ := strings.Cut(text[lineStart(text, offset):], "\n")
	if strings.ContainsAny(line, "\u00a0“”‘’") {
		reason = "it has a no-break space or a curly quote"
	} else if quote := strings.IndexAny(reason, "\"'`:"); quote >= 0 {
		reason = strings.TrimSpace(reason[:quote])
	}
	return fmt.Errorf("line %d is not valid %s (%s); correct it", 1+strings.Count(text[:offset], "\n"), format, reason)
}

// Bytes returns the file as it now is.
func (d *Document) Bytes() []byte { return []byte(d.mark + d.text) }

// Source returns a value as it is written. It is empty for a TOML table or list that is spread over lines of its own.
func (d *Document) Source(n *Node) string { return d.text[n.value.start:n.value.end] }

// A splice puts text in the place of a span.
type splice struct {
	span
	text string
}

func insertAt(offset int, text string) splice { return splice{span{offset, offset}, text} }

var errLayout = errors.New("it is written in a way that cannot be edited safely; make this change by hand")

// apply takes splices that do not overlap, in the order of the text. It changes nothing if the result is not valid.
func (d *Document) apply(splices ...splice) error {
	text := d.text
	for _, s := range slices.Backward(splices) {
		text = text[:s.start] + s.text + text[s.end:]
	}
	if d.Format == JSON {
		if root := reparseJSON(d.Root, text, splices); root != nil {
			d.Root, d.text = root, text
			return nil
		}
	}
	if d.read(text) != nil {
		return errLayout
	}
	return nil
}

// Replace puts source, a value in the document's format, in the place of n.
func (d *Document) Replace(n *Node, source string) error {
	if n.value.isEmpty() {
		return errLayout
	}
	return d.apply(splice{n.value, source})
}

// Add makes child the last of a table or list. A table must not have its key yet.
func (d *Document) Add(parent, child *Node) error {
	switch {
	case !parent.value.isEmpty():
		return d.apply(d.addBetweenBrackets(parent, d.Format.item(parent.Kind, child))...)
	case d.Format == TOML:
		return d.addLines(parent, child)
	}
	start := ""
	if d.text != "" && !strings.HasSuffix(d.text, "\n") {
		start = d.newline
	}
	object := "{" + d.newline + "  " + JSON.item(Table, child) + d.newline + "}" + d.newline
	return d.apply(insertAt(len(d.text), start+object))
}

// Remove takes n out of its table or list. Comments around it stay.
func (d *Document) Remove(n *Node) error {
	around := n.parent
	for around.parent != nil && around.item.isEmpty() {
		around = around.parent
	}
	switch {
	case around.value.isEmpty():
		return d.apply(d.removeLines(n)...)
	case n.item.isEmpty(): // the table of a dotted key, which has no one place
		return errLayout
	}
	return d.apply(d.removeBetweenBrackets(around, n)...)
}

func lineStart(text string, offset int) int { return strings.LastIndexByte(text[:offset], '\n') + 1 }

// lineEnd returns the offset of the next line break, or the end.
func lineEnd(text string, offset int) int {
	line, _, _ := strings.Cut(text[offset:], "\n")
	return offset + len(strings.TrimSuffix(line, "\r"))
}

// breakBefore returns the start of the line break that ends at an offset, or that offset.
func breakBefore(text string, offset int) int {
	if before, ok := strings.CutSuffix(text[:offset], "\n"); ok {
		return len(strings.TrimSuffix(before, "\r"))
	}
	return offset
}

func indentAt(text string, offset int) string {
	line := text[lineStart(text, offset):offset]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

func startsLine(text string, offset int) bool {
	return lineStart(text, offset)+len(indentAt(text, offset)) == offset
}
