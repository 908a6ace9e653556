package policy

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"

	"supervisor/internal/text"
)

// A layer is one parsed file.
type layer struct {
	extends List
	lists   [len(schema)]List
}

// parser reads the syntax tree itself: decoding into a struct would lose the
// line of each value, which explain reports.
type parser struct {
	toml   unstable.Parser
	file   string
	preset bool
	seen   map[string]bool
	layer  layer

	// The line at offset. Values arrive in order, so each byte is counted once.
	offset, line int
}

func parse(file string, data []byte, preset bool) (*layer, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return nil, fmt.Errorf("%s: the file is not UTF-8 text; save it as UTF-8", file)
	}
	p := parser{file: file, preset: preset, seen: map[string]bool{}, line: 1}
	p.toml.Reset(data)
	table := ""
	for p.toml.NextExpression() {
		node := p.toml.Expression()
		if node.Kind == unstable.KeyValue {
			if err := p.keyValue(table, node); err != nil {
				return nil, err
			}
			continue
		}
		name, origin := p.key("", node)
		if err := p.table(name, origin); err != nil {
			return nil, err
		}
		if node.Kind == unstable.ArrayTable {
			return nil, fmt.Errorf("%s: write [%s] with single brackets", origin, name)
		}
		table = name + "."
	}
	if bad, ok := errors.AsType[*unstable.ParserError](p.toml.Error()); ok {
		// Highlight is a part of data, so their capacities differ by its offset.
		return nil, fmt.Errorf("%s: not valid TOML: %s", p.origin(min(cap(data)-cap(bad.Highlight), len(data))), bad.Message)
	}
	return &p.layer, p.toml.Error()
}

func (p *parser) origin(offset int) string {
	if offset > p.offset {
		p.line += bytes.Count(p.toml.Data()[p.offset:offset], []byte("\n"))
		p.offset = offset
	}
	return p.file + ":" + strconv.Itoa(p.line)
}

func (p *parser) key(table string, node *unstable.Node) (name, origin string) {
	var parts []string
	for it := node.Key(); it.Next(); {
		parts = append(parts, string(it.Node().Data))
		origin = p.origin(int(it.Node().Raw.Offset))
	}
	return table + strings.Join(parts, "."), origin
}

func (p *parser) table(name, origin string) error {
	if slices.ContainsFunc(schema[:], func(k key) bool { return strings.HasPrefix(k.name, name+".") }) {
		return nil
	}
	var tables []string
	for _, k := range schema {
		if table, _, ok := strings.Cut(k.name, "."); ok {
			tables = append(tables, table)
		}
	}
	return fmt.Errorf("%s: unknown table %q%s", origin, name, text.Suggest(name, tables))
}

func (p *parser) keyValue(table string, node *unstable.Node) error {
	name, origin := p.key(table, node)
	if p.seen[name] {
		return fmt.Errorf("%s: %s is set twice; put all its values in one list", origin, name)
	}
	p.seen[name] = true

	value := node.Value()
	i := slices.IndexFunc(schema[:], func(k key) bool { return k.name == name })
	switch {
	case name == extendsKey:
		return p.list(&p.layer.extends, name, origin, value, word)
	case i >= 0 && !schema[i].isSwitch:
		return p.list(&p.layer.lists[i], name, origin, value, schema[i].check)
	case i >= 0 && value.Kind != unstable.Bool:
		return fmt.Errorf("%s: %s must be true or false, without quotes", origin, name)
	case i >= 0:
		if string(value.Data) == "true" {
			p.layer.lists[i] = List{{Value: "true", Origin: origin, Preset: p.preset}}
		}
		return nil
	case value.Kind != unstable.InlineTable:
		return unknownKey(name, origin)
	}
	if err := p.table(name, origin); err != nil {
		return err
	}
	for it := value.Children(); it.Next(); {
		if err := p.keyValue(name+".", it.Node()); err != nil {
			return err
		}
	}
	return nil
}

func unknownKey(name, origin string) error {
	hint := text.Suggest(name, keyNames())
	if last := name[strings.LastIndexByte(name, '.')+1:]; hint == "" {
		hint = text.Suggest(last, keyNames())
	}
	return fmt.Errorf("%s: unknown key %q%s", origin, name, hint)
}

func (p *parser) list(list *List, name, origin string, value *unstable.Node, check func(string) error) error {
	notList := func() error {
		return fmt.Errorf(`%s: %s must be a list of strings, such as ["one", "two"]`, origin, name)
	}
	if value.Kind != unstable.Array {
		return notList()
	}
	for it := value.Children(); it.Next(); {
		item := it.Node()
		if item.Kind != unstable.String {
			return notList()
		}
		entry := Entry{Value: string(item.Data), Origin: p.origin(int(item.Raw.Offset)), Preset: p.preset}
		// A test checks the presets, so that no start has to.
		if !p.preset {
			if err := check(entry.Value); err != nil {
				return fmt.Errorf("%s: %q in %s: %w", entry.Origin, entry.Value, name, err)
			}
		}
		*list = append(*list, entry)
	}
	return nil
}
