package policy

import (
	"errors"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"supervisor/internal/bom"
	"supervisor/internal/pathrule"
	"supervisor/internal/text"
)

// A layer is one parsed file.
type layer struct {
	root     *node
	clauses  []clause
	warnings []*remark
}

// A clause is what one file says about one key.
type clause struct {
	key *key
	// name is the tool, model or provider, for a key of such a table.
	name   string
	origin string
	values List
	// server is set in the clause of one of [[mcp_servers]].
	server *Server
}

// parser turns a file's tree into clauses. It keeps the first error, and what it reads after that is discarded.
type parser struct {
	source
	folders folders
	layer   layer
	err     error
}

func parse(from source, data []byte, known folders) (*layer, error) {
	data = bom.Trim(data)
	p := parser{source: from, folders: known}
	// A test checks the presets, so that no start has to.
	if from.standing == shipped {
		p.layer.root, _ = buildTree(data)
	} else if p.layer.root, p.err = readTree(from.path, data); p.err != nil {
		return nil, p.err
	}
	p.table("", p.layer.root)
	return &p.layer, p.err
}

func (p *parser) origin(n *node) string { return originOf(p.path, n.line) }

func (p *parser) fail(n *node, format string, args ...any) {
	if p.err == nil {
		p.err = remarkAt(p.origin(n), format, args...)
	}
}

func (p *parser) warn(n *node, format string, args ...any) {
	p.layer.warnings = append(p.layer.warnings, remarkAt(p.origin(n), format, args...))
}

func (p *parser) table(prefix string, table *node) {
	for _, n := range table.children {
		name := prefix + n.key
		switch k := p.find(name); {
		case k != nil && name == keyProxy:
			p.proxy(n)
		case k != nil:
			p.set(k, "", n)
		case name == "tools":
			p.tools(n)
		case name == "models":
			p.records(n, modelKeys[:], "alias", "name")
		case name == "providers":
			p.records(n, providerKeys[:], "name")
		case name == "grants" && !p.isVibes:
			p.grants(n)
		case name == "secrets" && !p.isVibes:
			p.secrets(n)
		case name == serversTable && !p.isVibes:
			p.servers(n)
		case !p.hasKeysIn(name):
			p.unknown(name, n, p.keyNames())
		case p.isTable(name, n):
			p.table(name+".", n)
		}
	}
}

// keys yields the keys that this file may set, apart from those of named tables.
func (p *parser) keys(yield func(*key) bool) {
	groups := [...][]key{schema[:], callKeys[:], nil, networkKeys[:], limitKeys(), guestKeys[:]}
	if p.isAgent {
		groups[2] = agentKeys[:]
	}
	for _, group := range groups {
		for i := range group {
			if k := &group[i]; (k.isVibes || !p.isVibes) && !yield(k) {
				return
			}
		}
	}
}

func (p *parser) find(name string) *key {
	for k := range p.keys {
		if k.name == name {
			return k
		}
	}
	return nil
}

func (p *parser) hasKeysIn(table string) bool {
	table += "."
	for k := range p.keys {
		if strings.HasPrefix(k.name, table) {
			return true
		}
	}
	return false
}

func (p *parser) keyNames() []string {
	names := []string{"tools", "models", "providers", "grants", serversTable}
	for k := range p.keys {
		names = append(names, k.name)
	}
	return names
}

func (p *parser) isTable(name string, n *node) bool {
	switch {
	case n.kind == unstable.Array && n.span == span{}:
		p.fail(n, "write [%s] with single brackets", name)
	case n.kind != unstable.Table:
		p.fail(n, "%s must be a table; write [%s] on a line of its own, and its keys below", name, name)
	}
	return n.kind == unstable.Table
}

// unknown refuses a key of our own files. Vibe has many that are not ours, so there
// it only warns, and only of what was plainly meant as a rule.
func (p *parser) unknown(name string, n *node, siblings []string) {
	if p.isVibes {
		if hint := mistypedRule(name, n.key, siblings); hint != "" {
			p.warn(n, "%s is ignored%s", name, hint)
		}
		return
	}
	if p.err != nil {
		return
	}
	if n.kind == unstable.Table && name == n.key {
		for i, sibling := range siblings {
			siblings[i], _, _ = strings.Cut(sibling, ".")
		}
		p.fail(n, "unknown table %q%s", name, text.Suggest(name, siblings))
		return
	}
	p.fail(n, "unknown key %q%s", name, suggestKey(name, n.key, siblings, p.keyNames()))
}

// set reads the value of one key.
func (p *parser) set(k *key, name string, n *node) {
	c := clause{key: k, name: name, origin: p.origin(n)}
	items, shape := []*node{n}, shapes[k.shape]
	if k.shape == aList {
		items = n.children
	}
	isMisfit := func(item *node) bool {
		isAmount := k.shape == anAmount && (item.kind == unstable.Integer || item.kind == unstable.Float)
		return item.kind != shape.kind && !isAmount && (!k.takesNumbers || item.kind != unstable.Integer)
	}
	if (k.shape == aList && n.kind != unstable.Array) || slices.ContainsFunc(items, isMisfit) {
		p.fail(n, "%s must be %s", k.spelled(name), shape.wording)
		return
	}
	if k.neverEmpty && len(items) == 0 {
		p.fail(n, "%s is empty; list something, or remove the key to allow all", k.name)
	}
	for _, item := range items {
		value, err := p.value(k, name, item.text)
		switch {
		case p.isForVibeAlone(k, item.text):
		case err == nil && (k.only == "" || k.only == value):
			c.values = append(c.values, Entry{Value: value, Origin: p.origin(item), Preset: p.standing == shipped})
			if k.name == keyDisabledTools {
				p.checkDisabled(value, item)
			}
		case err == nil, p.standing == shipped: // a fault in a preset never stops a start
		case p.isVibes && k.shape == aList && (!k.tightens || isHarmless(err)):
			p.warn(item, "%q in %s is ignored: %v", item.text, k.spelled(name), err)
		default:
			p.fail(item, "%q in %s: %v", item.text, k.spelled(name), err)
		}
	}
	if k.emptyAllowsAll && len(c.values) == 0 && len(items) > 0 {
		c.values = List{{Value: matchesNothing, Origin: c.origin}}
	}
	p.layer.clauses = append(p.layer.clauses, c)
}

// value returns an entry in the form in which it is compared.
func (p *parser) value(k *key, name, written string) (string, error) {
	switch {
	case k.read != nil:
		return k.read(p.folders, name, written)
	case k.check != nil && p.standing != shipped:
		return written, k.check(written)
	}
	return written, nil
}

// isHarmless reports whether a faulty deny rule denies nothing in Vibe either.
// Any other may work there, so it must not be dropped.
func isHarmless(err error) bool {
	return errors.Is(err, pathrule.ErrNeverMatches) || errors.Is(err, errEmpty) || errors.Is(err, errNoToolName) || errors.Is(err, errNoHome)
}
