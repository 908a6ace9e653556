package trust

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"

	"supervisor/internal/bom"
	"supervisor/internal/text"
)

const (
	trustedKey   = "trusted"
	untrustedKey = "untrusted"
)

// A document is the file of folders with the place of each part, so that an edit touches nothing else.
type document struct {
	file     string
	data     []byte
	start    int // past a byte order mark
	items    []item
	closing  map[string]int // by key, the offset of its list's "]"
	hasTable bool

	// The line at offset. Values arrive in order, so each byte is counted once.
	offset, line int
}

// An item is an entry, and the offsets of its quoted string.
type item struct {
	Entry
	start, end int
}

func parseFolders(file string, data []byte) (*document, error) {
	d := &document{file: file, data: data, closing: map[string]int{}, line: 1}
	body := bom.Trim(data)
	if d.start = len(data) - len(body); !utf8.Valid(body) || bytes.IndexByte(body, 0) >= 0 {
		return nil, fmt.Errorf("%s: the file is not UTF-8 text; save it as UTF-8", d.origin(firstNonText(data)))
	}
	var parser unstable.Parser
	parser.Reset(body)
	for parser.NextExpression() {
		if err := d.expression(parser.Expression()); err != nil {
			return nil, err
		}
	}
	if bad, ok := errors.AsType[*unstable.ParserError](parser.Error()); ok {
		// Highlight is a part of data, so their capacities differ by its offset.
		return nil, fmt.Errorf("%s: not valid TOML: %s; mend that line", d.origin(min(cap(data)-cap(bad.Highlight), len(data))), bad.Message)
	}
	return d, parser.Error()
}

func firstNonText(data []byte) int {
	return bytes.IndexFunc(data, func(r rune) bool { return r == 0 || r == utf8.RuneError })
}

func (d *document) origin(offset int) string {
	if offset > d.offset {
		d.line += bytes.Count(d.data[d.offset:offset], []byte("\n"))
		d.offset = offset
	}
	return d.file + ":" + strconv.Itoa(d.line)
}

func (d *document) span(node *unstable.Node) (start, end int) {
	start = d.start + int(node.Raw.Offset)
	return start, start + int(node.Raw.Length)
}

// expression skips a key that a later Vibe may have added, but not one that was meant for a list.
func (d *document) expression(node *unstable.Node) error {
	parts := node.Key()
	parts.Next()
	key := string(parts.Node().Data)
	start, end := d.span(parts.Node())
	origin := d.origin(start)
	_, isRepeated := d.closing[key]
	hint := text.Suggest(key, []string{trustedKey, untrustedKey})
	switch {
	case hint == "":
		d.hasTable = d.hasTable || node.Kind != unstable.KeyValue
		return nil
	case key != trustedKey && key != untrustedKey:
		return fmt.Errorf("%s: unknown key %q%s", origin, key, hint)
	case node.Kind != unstable.KeyValue || !parts.IsLast() || node.Value().Kind != unstable.Array:
		return notList(origin, key)
	case d.hasTable:
		return fmt.Errorf("%s: %s has no effect inside a table; move it to the top of the file", origin, key)
	case isRepeated:
		return fmt.Errorf("%s: %s is set twice; put all its folders in one list", origin, key)
	}
	for values := node.Value().Children(); values.Next(); {
		if values.Node().Kind != unstable.String {
			return notList(origin, key)
		}
		folder := string(values.Node().Data)
		start, end = d.span(values.Node())
		if !path.IsAbs(folder) {
			return fmt.Errorf("%s: %q in %s is not an absolute path; write it out from \"/\"", d.origin(start), folder, key)
		}
		d.items = append(d.items, item{Entry{Folder: path.Clean(folder), Trusted: key == trustedKey, Origin: d.origin(start)}, start, end})
	}
	d.closing[key] = d.skip(end, "=[,")
	return nil
}

func notList(origin, key string) error {
	return fmt.Errorf(`%s: %s must be a list of folders, as in %s = ["/home/me/project"]`, origin, key, key)
}

// skip returns the first offset from at that is no blank, comment or one of marks.
func (d *document) skip(at int, marks string) int {
	for inComment := false; at < len(d.data); at++ {
		c := d.data[at]
		if inComment = (inComment || c == '#') && c != '\n'; !inComment && strings.IndexByte(" \t\r\n"+marks, c) < 0 {
			break
		}
	}
	return at
}

func (d *document) folders() Folders {
	folders := slices.Grow(Folders(nil), len(d.items))
	for _, it := range d.items {
		folders = append(folders, it.Entry)
	}
	return folders
}
