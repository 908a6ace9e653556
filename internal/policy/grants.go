package policy

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"supervisor/internal/bom"
	"supervisor/internal/statefile"
)

// SaveGrants adds to one of our config files those of the grants that it lacks: all of them, or on an error none.
// Every other byte stays as it is.
func SaveGrants(file string, grants []Grant) error {
	for _, g := range grants {
		if err := g.checkSavable(); err != nil {
			return fmt.Errorf("cannot save the grant for %q: %w; allow it for the session instead", g.Target, err)
		}
	}
	return statefile.Update(file, func(old []byte) ([]byte, error) { return withGrants(file, old, grants) })
}

// ForgetGrant removes a grant from one of our config files, if it is there. Comments on its lines stay.
func ForgetGrant(file string, g Grant) error {
	from := source{path: file, standing: personal}
	if _, err := from.read(); from.isAbsent(err) {
		return nil
	}
	return statefile.Update(file, func(old []byte) ([]byte, error) { return withoutGrant(file, old, g) })
}

func (g Grant) checkSavable() error {
	k := findField(grantKeys[:], string(g.Kind))
	switch {
	case k == nil:
		return fmt.Errorf("a grant of the kind %q is never saved", g.Kind)
	case !utf8.ValidString(g.Tool) || !utf8.ValidString(g.Target):
		return errors.New("TOML holds only UTF-8 text")
	case word(g.Tool) != nil || currentToolName(g.Tool) != g.Tool:
		return fmt.Errorf("%q is no tool's name", g.Tool)
	case g.Kind == GrantTool && g.Target != "":
		return fmt.Errorf("a grant of the kind %q has no target", g.Kind)
	case g.Kind == GrantTool:
		return nil
	}
	return k.check(g.Target)
}

// A grantFile is a valid config, taken apart for an edit.
type grantFile struct {
	name       string
	mark, body []byte
	// array is the value of "grants". It has no children if the file has none.
	array *node
}

func openGrantFile(name string, data []byte) (*grantFile, error) {
	// Only the validity of the other keys matters, which no folder's name changes.
	parsed, err := parse(source{path: name, standing: personal}, data, folders{home: "/", vibeHome: "/"})
	if err != nil {
		return nil, fmt.Errorf("%w; the file is left as it is", err)
	}
	body := bom.Trim(data)
	f := &grantFile{name: name, mark: data[:len(data)-len(body)], body: body, array: parsed.root.child("grants")}
	if f.array == nil {
		f.array = &node{}
	}
	return f, nil
}

func (f *grantFile) checkEditable() error {
	if f.array.span != (span{}) {
		return remarkAt(originOf(f.name, f.array.line), "grants that are written as one list cannot be changed for you; write each as a [[grants]] table")
	}
	return nil
}

func grantOf(table *node) Grant {
	tool, target := splitGrant(table)
	return newGrant(currentToolName(tool.text), target.key, target.text)
}

func withGrants(name string, old []byte, grants []Grant) ([]byte, error) {
	f, err := openGrantFile(name, old)
	if err != nil {
		return nil, err
	}
	saved := map[Grant]bool{}
	for _, table := range f.array.children {
		saved[grantOf(table)] = true
	}
	newline := statefile.Newline(f.body)
	body := slices.Clone(f.body)
	for _, g := range grants {
		if saved[g] {
			continue
		}
		if err := f.checkEditable(); err != nil {
			return nil, err
		}
		if saved[g] = true; len(body) > 0 && !bytes.HasSuffix(body, []byte("\n")) {
			body = append(body, newline...)
		}
		if len(body) > 0 {
			body = append(body, newline...)
		}
		body = append(body, g.table(newline)...)
	}
	// A file that has outgrown a limit would stop every later start.
	if _, err := openGrantFile(name, body); err != nil {
		return nil, err
	}
	return slices.Concat(f.mark, body), nil
}

func (g Grant) table(newline string) string {
	value := statefile.TOMLString(g.Target)
	if g.Kind == GrantTool {
		value = "true"
	}
	return "[[grants]]" + newline + "tool = " + statefile.TOMLString(g.Tool) + newline + string(g.Kind) + " = " + value + newline
}

func withoutGrant(name string, old []byte, g Grant) ([]byte, error) {
	f, err := openGrantFile(name, old)
	if err != nil {
		return nil, err
	}
	// From the end, so that the spans before each cut stay right.
	body := slices.Clone(f.body)
	for _, table := range slices.Backward(f.array.children) {
		if grantOf(table) != g {
			continue
		}
		if err := f.checkEditable(); err != nil {
			return nil, err
		}
		for _, n := range slices.Backward(table.children) {
			at := wholeLine(body, n.span)
			body = slices.Delete(body, at.start, at.end)
		}
		at := wholeLine(body, table.span)
		if at != table.span && at.start > 0 {
			// Saving put a blank line above the table.
			if above := wholeLine(body, span{at.start - 1, at.start - 1}); above.end == at.start {
				at.start = above.start
			}
		}
		body = slices.Delete(body, at.start, at.end)
	}
	return slices.Concat(f.mark, body), nil
}

// wholeLine widens a span to its lines, with the final line break, unless they hold something else too.
func wholeLine(data []byte, s span) span {
	line := span{bytes.LastIndexByte(data[:s.start], '\n') + 1, len(data)}
	if i := bytes.IndexByte(data[s.end:], '\n'); i >= 0 {
		line.end = s.end + i + 1
	}
	if len(bytes.TrimSpace(data[line.start:s.start]))+len(bytes.TrimSpace(data[s.end:line.end])) > 0 {
		return s
	}
	return line
}
