package policy

import (
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"supervisor/internal/text"
)

// tools reads the [tools.NAME] tables.
func (p *parser) tools(all *node) {
	if !p.isTable("tools", all) {
		return
	}
	// Old names go first, so that the current one wins wherever it stands.
	for _, isOld := range [...]bool{true, false} {
		for _, table := range all.children {
			if name := currentToolName(table.key); (name != table.key) == isOld && p.isTable("tools."+table.key, table) {
				p.checkToolName(name, table)
				p.tool(name, table)
			}
		}
	}
}

// checkToolName catches a table that would apply to nothing. An MCP tool's name has an underscore.
func (p *parser) checkToolName(name string, table *node) {
	if slices.Contains(ownTools[:], name) {
		return
	}
	switch slip := text.Slip(name, ownTools[:]); {
	case !p.isVibes && (!strings.Contains(name, "_") || strings.ContainsAny(name, "*?[: ")):
		p.fail(table, "no tool is named %q%s; a table takes one exact name, which for an MCP tool is SERVER_TOOL", name, text.Suggest(name, ownTools[:]))
	case slip != "":
		p.warn(table, "no tool of ours is named %q%s", name, slip)
	}
}

// checkDisabled catches a name that leaves on the tool that it was meant to switch off.
func (p *parser) checkDisabled(filter string, n *node) {
	name := strings.ToLower(filter)
	if slip := text.Slip(name, ownTools[:]); slip != "" && isVariableName(name) && !slices.Contains(ownTools[:], name) {
		p.warn(n, "no tool of ours is named %q%s", filter, slip)
	}
}

func (p *parser) tool(name string, table *node) {
	for _, n := range table.children {
		k := findField(toolKeys[:], n.key)
		if k == nil {
			p.unknown("tools."+name+"."+n.key, n, fields(toolKeys[:]))
			continue
		}
		p.set(k, name, n)
		if len(n.children) == 0 && (k.name == keySensitiveFiles || (k.name == keySensitive && isFileTool(name))) {
			p.warn(n, "an empty %s opens nothing; to open a secret file, put its path on the tool's allowlist", k.spelled(name))
		}
	}
}

// records reads [[models]] or [[providers]], or the same as a table by name. The first
// of naming that an element of the array has is its name.
func (p *parser) records(all *node, keys []key, naming ...string) {
	notTable := func(n *node) bool { return n.kind != unstable.Table }
	if (all.kind != unstable.Array && all.kind != unstable.Table) || slices.ContainsFunc(all.children, notTable) {
		p.fail(all, "write [[%s]] above the keys of each one", all.key)
		return
	}
	// Only the last of one name counts, so that a file's lines say all that it does in any order.
	seen := map[string]bool{}
	for _, record := range slices.Backward(all.children) {
		name := record.key
		for _, field := range naming {
			if n := record.child(field); n != nil && n.kind != unstable.String {
				p.fail(n, "%s.%s must be %s", all.key, field, shapes[aText].wording)
			} else if n != nil && name == "" {
				name = n.text
			}
		}
		if name == "" {
			p.fail(record, `each of [[%s]] needs a name = "..."`, all.key)
		}
		if seen[name] {
			p.warn(record, "this is ignored: a later one of [[%s]] is named %q too", all.key, name)
			continue
		}
		seen[name] = true
		p.record(all.key, name, record, keys)
	}
}

func (p *parser) record(table, name string, record *node, keys []key) {
	if table == "providers" {
		p.set(&providerKeys[0], name, &node{kind: unstable.String, text: name, line: record.line})
	}
	for _, n := range record.children {
		switch k := findField(keys, n.key); {
		case k == nil && !slices.Contains(unusedRecordFields[:], n.key):
			p.unknown(table+"."+n.key, n, fields(keys))
		case k == nil, k.name == keyProviderName:
		case k.name == keyHeaders:
			p.headers(k, name, n)
		default:
			p.set(k, name, n)
		}
	}
}

// headers quotes no value in an error, since one may be a key.
func (p *parser) headers(k *key, provider string, table *node) {
	if !p.isTable("providers.extra_headers", table) {
		return
	}
	c := clause{key: k, name: provider, origin: p.origin(table)}
	for _, n := range table.children {
		if n.kind != unstable.String || n.key == "" || strings.ContainsAny(n.key, ": \t\r\n\x00") || strings.ContainsAny(n.text, "\r\n\x00") {
			p.fail(n, "the header %q needs a name of one word, and a string of one line", n.key)
		}
		c.values = append(c.values, Entry{Value: n.key + ": " + n.text, Origin: p.origin(n)})
	}
	p.layer.clauses = append(p.layer.clauses, c)
}

// grants reads the [[grants]] tables.
func (p *parser) grants(all *node) {
	const form = `write [[grants]] above each grant, with tool = "NAME" and one of %s`
	kinds := fields(grantKeys[:])
	if all.kind != unstable.Array {
		p.fail(all, form, strings.Join(kinds, ", "))
		return
	}
	for _, table := range all.children {
		for _, n := range table.children {
			if n.key != "tool" && findField(grantKeys[:], n.key) == nil {
				p.unknown("grants."+n.key, n, append(kinds, "tool"))
			}
		}
		tool, target := splitGrant(table)
		if p.err != nil || tool == nil {
			p.fail(table, form, strings.Join(kinds, ", "))
			return
		}
		p.set(findField(grantKeys[:], target.key), currentToolName(tool.text), target)
	}
}

// splitGrant returns the two keys of a grant's table, or nothing if it has another form.
func splitGrant(table *node) (tool, target *node) {
	if tool = table.child("tool"); tool == nil || tool.kind != unstable.String || word(tool.text) != nil || len(table.children) != 2 {
		return nil, nil
	}
	return tool, table.children[1-slices.Index(table.children, tool)]
}

func findField(keys []key, field string) *key {
	for i := range keys {
		if keys[i].field() == field {
			return &keys[i]
		}
	}
	return nil
}

func fields(keys []key) []string {
	names := make([]string, len(keys))
	for i := range keys {
		names[i] = keys[i].field()
	}
	return names
}
