package manifest

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// The limits of a manifest. A character is a Unicode code point.
const (
	MaxBytes        = 64 << 10
	MaxInstructions = 40_000
	maxID           = 64
	maxLabel        = 256
)

// semanticVersion follows the grammar of Semantic Versioning 2.0.0.
const (
	versionNumber   = `(0|[1-9][0-9]*)`
	preRelease      = `(0|[1-9][0-9]*|[0-9]*[A-Za-z-][0-9A-Za-z-]*)`
	semanticVersion = `^` + versionNumber + `\.` + versionNumber + `\.` + versionNumber +
		`(-` + preRelease + `(\.` + preRelease + `)*)?(\+[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?$`
)

// contributionKinds are the fields that contribute something. The list "contributions" also takes their singulars.
var contributionKinds = [...]string{"instructions", "tools", "skills", "commands", "agents", "ui", "mcp"}

var built struct {
	once sync.Once
	root *shape
}

// format is built at its first use, since a jail's init links this package.
func format() *shape {
	built.once.Do(func() { built.root = newParts().root() })
	return built.root
}

// IsID reports whether a plugin could have this id. Such a one is safe in a path.
func IsID(id string) bool {
	var p Problems
	fields := format().fields
	p.check(&node{kind: str, text: id}, fields[slices.IndexFunc(fields, func(f field) bool { return f.names[0] == "id" })].shape)
	return p == nil
}

// need and may take a field's name and its other spellings, with spaces between.
func need(names string, s *shape, help string) field {
	return field{strings.Fields(names), true, s, help}
}
func may(names string, s *shape, help string) field {
	return field{strings.Fields(names), false, s, help}
}

func record(fields ...field) *shape { return &shape{kind: object, fields: fields} }
func listOf(item *shape) *shape     { return &shape{kind: array, item: item} }
func setOf(item *shape) *shape      { return &shape{kind: array, item: item, isSet: true} }
func oneOf(words ...string) *shape  { return &shape{kind: str, among: words} }

func matching(pattern string, longest int, want string) *shape {
	return &shape{kind: str, pattern: regexp.MustCompile(pattern), longest: longest, want: want}
}

// either goes by the JSON type. A value of neither type is told of the first.
func either(first, second *shape) *shape {
	return &shape{kind: first.kind, want: first.want, choices: []*shape{first, second}, pick: func(n *node) *shape {
		if n.kind == second.kind {
			return second
		}
		return first
	}}
}

// parts are the shapes that several fields share.
type parts struct{ text, filled, label, instructions, id, flag, permissions, key *shape }

func newParts() parts {
	var permissions []string
	for _, m := range Meanings {
		permissions = append(permissions, string(m.Permission))
	}
	const notBlank = `[^ \t\r\n]`
	return parts{
		text:         &shape{kind: str},
		filled:       matching(notBlank, 0, "a string that is not blank"),
		label:        matching(notBlank, maxLabel, "a string that is not blank"),
		instructions: &shape{kind: str, longest: MaxInstructions},
		id:           matching(`^[A-Za-z0-9][A-Za-z0-9_-]*$`, maxID, "1 to 64 letters, digits, hyphens or underscores, starting with a letter or digit"),
		flag:         &shape{kind: boolean},
		permissions:  setOf(oneOf(permissions...)),
		key:          matching(`^[A-Za-z0-9+/]{43}=$`, 0, `the 32 bytes of an Ed25519 key in base64, as "supervisor plugin sign" does`),
	}
}

func (p parts) root() *shape {
	var kinds, tools []string
	for _, name := range contributionKinds {
		kinds = slices.Compact(append(kinds, name, strings.TrimSuffix(name, "s")))
	}
	for _, tool := range BuiltInTools {
		tools = append(tools, tool.Name)
	}
	alias := record(
		need("id", p.id, ""), need("target tool builtin", oneOf(tools...), "The built-in tool."),
		may("name title", p.label, ""), may("description", p.text, ""), need("permissions", p.permissions, "Exactly what the target needs."),
	)
	alias.stray = "remove it, since an alias has no code or parameters of its own and new tools come from mcp"
	profile := record(
		need("id", p.id, ""), may("name title", p.label, ""), may("description", p.text, ""), may("instructions prompt systemPrompt", p.instructions, ""),
		may("tools allowedTools", setOf(p.id), "Built-in tools, or ids of this plugin's aliases."),
		may("permissions", p.permissions, "At least what the tools need, which is the default."),
	)
	command := record(need("id", p.id, ""), need("title", p.label, ""), may("description", p.text, ""), need("prompt", p.filled, ""))
	signature := matching(`^[A-Za-z0-9+/]{86}==$`, 0, `the 64 bytes of an Ed25519 signature in base64, as "supervisor plugin sign" does`)
	return record(
		may("$schema", p.text, "For editors; it is never fetched."),
		may("manifestVersion", &shape{kind: number, among: []string{"1"}, want: "the number 1"}, ""),
		need("id", matching(`^[A-Za-z0-9][A-Za-z0-9-]*$`, maxID, "1 to 64 letters, digits or hyphens, starting with a letter or digit"), "Also the name of the folder."),
		need("name", p.label, ""),
		need("version", matching(semanticVersion, maxLabel, `a semantic version such as "1.0.0"`), ""),
		may("description", p.text, ""),
		may("permissions", p.permissions, "All that any contribution needs."),
		may("sandbox", record(may("mode", oneOf("declarative"), "")), ""),
		may("instructions", p.instructions, "For the model, in every task."),
		may("tools", listOf(alias), "Other names for built-in tools. The keys are supervisor's own."),
		may("skills", listOf(profile), "Instructions that the model loads when it needs them."),
		may("commands", listOf(command), "Drafts of tasks, never sent by themselves."),
		may("agents", listOf(profile), "Restricted profiles. The keys are supervisor's own."),
		may("ui", listOf(p.widget()), "Static text. The keys are supervisor's own."),
		may("mcp", p.servers(), "MCP servers on stdio. The keys that start one are supervisor's own."),
		may("contributions", setOf(oneOf(kinds...)), "If given, it names each kind that the manifest has."),
		may("publisher", either(record(
			may("id", p.label, ""), may("name", p.label, ""), may("url", p.label, ""), may("email", p.label, ""), may("publicKey", p.key, ""),
		), p.label), "The shape is supervisor's own."),
		may("signature", either(record(
			may("algorithm", oneOf("ed25519", "Ed25519"), ""), need("value", signature, ""),
		), signature), "The shape, and what is signed, are supervisor's own."),
	)
}

func (p parts) widget() *shape {
	rows := either(
		listOf(record(need("key label", p.label, ""), need("value", p.text, ""))),
		&shape{kind: object, keys: p.label, item: p.text},
	)
	const kindKey = "type kind"
	bodies := map[WidgetKind][]field{
		TextWidget:     {may("title label", p.label, ""), need("text content value", p.filled, "")},
		KeyValueWidget: {may("title label", p.label, ""), need("items entries", rows, "")},
		BadgeWidget:    {may("title", p.label, ""), may("label", p.label, ""), may("text value", p.label, "Without it, the label is the text.")},
		CommandWidget:  {may("title label", p.label, ""), need("command commandId", p.id, "")},
		AgentWidget:    {may("title label", p.label, ""), need("agent agentId", p.id, "")},
	}
	kinds := []string{string(TextWidget), string(KeyValueWidget), string(BadgeWidget), string(CommandWidget), string(AgentWidget)}
	widget := &shape{kind: object}
	for _, name := range kinds {
		choice := record(append([]field{may("id", p.id, ""), need(kindKey, oneOf(name), "")}, bodies[WidgetKind(name)]...)...)
		choice.stray = "remove it, since ui takes no HTML, script or component"
		widget.choices = append(widget.choices, choice)
	}
	unknown := record(may("id", p.id, ""), need(kindKey, oneOf(kinds...), ""))
	unknown.stray = "set a known type first"
	widget.pick = func(n *node) *shape {
		if i := slices.Index(kinds, cmp.Or(n.at("type"), n.at("kind"))); i >= 0 {
			return widget.choices[i]
		}
		return unknown
	}
	return widget
}

func (p parts) servers() *shape {
	variable := record(
		need("name", matching(`^[A-Za-z_][A-Za-z0-9_]*$`, maxLabel, "a variable's name, such as API_TOKEN"), ""),
		may("label", p.label, ""), may("description", p.text, ""), may("required", p.flag, ""), may("secret", p.flag, "Its value goes to the keyring."),
	)
	variable.stray = `remove it, since users enter values with "supervisor plugin configure"`
	environment := listOf(variable)
	environment.want = `a list such as [{"name": "API_TOKEN", "secret": true}], with no values`
	body := []field{
		may("name title", p.label, ""), may("description", p.text, ""), may("transport type", oneOf("stdio"), ""),
		need("command", matching(`^[^\x00]+$`, 0, "the name or path of a program"), "A program, by its name or from the package's folder."),
		may("args", listOf(matching(`^[^\x00]*$`, 0, "a string with no NUL character")), ""),
		may("environment", environment, "Variables that the user gives values."),
		need("permissions", &shape{kind: array, item: oneOf(string(MCPStart)), isSet: true, least: 1, want: `exactly ["mcp.start"]`}, ""),
		may("hosts", setOf(p.label), "HOST[:PORT] or *.DOMAIN[:PORT]. They need network.access at the root."),
	}
	single := record(append([]field{need("id", p.id, "")}, body...)...)
	list, byID := listOf(single), &shape{kind: object, keys: p.id, item: record(body...)}
	return &shape{kind: array, choices: []*shape{list, single, byID}, pick: func(n *node) *shape {
		switch {
		case n.kind != object:
			return list
		case isOneServer(n):
			return single
		}
		return byID
	}}
}

// isOneServer tells a server from an object of servers by id, whose members are all objects.
func isOneServer(n *node) bool {
	return slices.ContainsFunc(n.children, func(child *node) bool { return child.kind != object })
}
