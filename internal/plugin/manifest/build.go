package manifest

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"supervisor/internal/text"
)

// A builder turns a tree of the right shape into a Manifest, and applies the rules that join one field to another.
type builder struct {
	Context
	Problems
	m Manifest
	// ids has the path of each id so far, by its namespace and itself in lower case.
	ids map[[2]string]string
	// isSecret has each variable so far.
	isSecret map[string]bool
}

func (b *builder) build(root *node) {
	b.ids, b.isSecret = map[[2]string]string{}, map[string]bool{}
	b.m = Manifest{
		ID: root.at("id"), Name: root.at("name"), Version: root.at("version"), Description: root.at("description"),
		Permissions: permissionsOf(root.get("permissions")), Instructions: root.at("instructions"),
	}
	if b.Folder != "" && b.Folder != b.m.ID {
		b.add(root.get("id"), "the id %q is not the folder's name %s; rename one of them", b.m.ID, quote(b.Folder))
	}
	for _, n := range root.get("tools").list() {
		b.m.Tools = append(b.m.Tools, b.alias(n))
	}
	for _, n := range root.get("skills").list() {
		b.m.Skills = append(b.m.Skills, b.profile("skills", n))
	}
	for _, n := range root.get("commands").list() {
		b.m.Commands = append(b.m.Commands, Command{b.claim("commands", n.get("id")), n.at("title"), n.at("description"), n.at("prompt")})
	}
	for _, n := range root.get("agents").list() {
		b.m.Agents = append(b.m.Agents, b.agent(n))
	}
	for i, n := range root.get("ui").list() {
		b.m.UI = append(b.m.UI, b.widget(i, n))
	}
	b.servers(root.get("mcp"))
	b.checkContributions(root)
	b.signature(root.get("publisher"), root.get("signature"))
}

func permissionsOf(n *node) Permissions {
	all := Permissions{}
	for _, name := range n.values() {
		all = append(all, Permission(name))
	}
	return all
}

// claim ignores letter case, as some clients do.
func (b *builder) claim(namespace string, id *node) string {
	key := [2]string{namespace, strings.ToLower(id.text)}
	if first, isTaken := b.ids[key]; isTaken {
		b.add(id, "the id %q is also that of %s; choose another", id.text, first)
	} else {
		b.ids[key] = id.path
	}
	return id.text
}

func (b *builder) needAtRoot(n *node, permission Permission) {
	if !b.m.Permissions.Has(permission) {
		b.add(n, "it needs %q, which the root lacks; add that to $.permissions", permission)
	}
}

func (b *builder) declared(list *node) Permissions {
	for _, n := range list.list() {
		b.needAtRoot(n, Permission(n.text))
	}
	return permissionsOf(list)
}

func (b *builder) alias(n *node) Alias {
	a := Alias{b.claim("tools", n.get("id")), n.at("target"), cmp.Or(n.at("description"), n.at("name")), b.declared(n.get("permissions"))}
	if needs, _ := Needs(a.Target); !slices.Equal(a.Permissions, Permissions{needs}) {
		b.add(n.get("permissions"), "an alias has exactly the permissions of its target %s; write [%q]", a.Target, needs)
	}
	if _, isBuiltIn := Needs(a.ID); isBuiltIn && a.ID != a.Target {
		b.add(n.get("id"), "%q is another built-in tool than the target; choose another id", a.ID)
	}
	if _, isBuiltIn := Needs(b.m.Exposed(a.ID)); isBuiltIn {
		b.add(n.get("id"), "it would be exposed as %s, which is a built-in tool; choose another id", b.m.Exposed(a.ID))
	}
	return a
}

func (b *builder) profile(namespace string, n *node) Profile {
	p := Profile{
		ID: b.claim(namespace, n.get("id")), Name: cmp.Or(n.at("name"), n.at("id")), Description: n.at("description"),
		Instructions: n.at("instructions"), Tools: n.get("tools").values(), Permissions: b.declared(n.get("permissions")),
	}
	for _, tool := range n.get("tools").list() {
		switch needs, isKnown := Needs(b.m.BuiltIn(tool.text)); {
		case !isKnown:
			var names []string
			for _, t := range BuiltInTools {
				names = append(names, t.Name)
			}
			b.add(tool, "%q is no tool%s; name an id in $.tools, or one of %s", tool.text, text.Slip(tool.text, names), strings.Join(names, ", "))
		case p.Permissions.Has(needs):
		case n.get("permissions") != nil:
			b.add(tool, "%s needs %q; add that to %s", tool.text, needs, n.get("permissions").path)
		default:
			b.needAtRoot(tool, needs)
			p.Permissions = append(p.Permissions, needs)
		}
	}
	return p
}

// agent names only built-in tools, which are what a tool filter judges.
func (b *builder) agent(n *node) Profile {
	p := b.profile("agents", n)
	var builtIn []string
	for _, tool := range p.Tools {
		if tool = b.m.BuiltIn(tool); !slices.Contains(builtIn, tool) {
			builtIn = append(builtIn, tool)
		}
	}
	p.Tools = builtIn
	return p
}

func (b *builder) widget(index int, n *node) Widget {
	id := cmp.Or(n.get("id"), &node{path: n.path, line: n.line, text: "ui-" + strconv.Itoa(index+1)})
	w := Widget{
		ID: b.claim("ui", id), Kind: WidgetKind(n.at("type")), Title: n.at("title"), Text: n.at("text"),
		Command: n.at("command"), Agent: n.at("agent"),
	}
	for _, row := range n.get("items").list() {
		w.Items = append(w.Items, Item{cmp.Or(row.at("key"), row.key), cmp.Or(row.at("value"), row.text)})
	}
	switch label := n.at("label"); {
	case w.Kind == BadgeWidget && w.Text == "" && label == "":
		b.add(n, `a badge shows some text; add "text"`)
	case w.Kind == BadgeWidget && w.Text == "":
		w.Text = label
	case w.Kind == BadgeWidget && w.Title != "" && label != "":
		b.add(n.get("label"), `beside "text" it means the same as "title"; keep one`)
	case w.Kind == BadgeWidget:
		w.Title = cmp.Or(w.Title, label)
	case w.Kind == CommandWidget && !slices.ContainsFunc(b.m.Commands, func(c Command) bool { return c.ID == w.Command }):
		b.add(n.get("command"), "no command has the id %q; name one in $.commands", w.Command)
	case w.Kind == AgentWidget && !slices.ContainsFunc(b.m.Agents, func(a Profile) bool { return a.ID == w.Agent }):
		b.add(n.get("agent"), "no agent has the id %q; name one in $.agents", w.Agent)
	}
	return w
}

// checkContributions lets the list promise more than there is, but hide nothing.
func (b *builder) checkContributions(root *node) {
	listed := root.get("contributions")
	if listed == nil {
		return
	}
	for _, name := range contributionKinds {
		isUsed := root.at(name) != "" || root.get(name).list() != nil
		if isUsed && !slices.Contains(listed.values(), name) && !slices.Contains(listed.values(), strings.TrimSuffix(name, "s")) {
			b.add(listed, "the manifest has %q, which is not listed; add it, or leave this list out", name)
		}
	}
}

func (b *builder) signature(publisher, signature *node) {
	decode := func(encoded string) []byte {
		data, _ := base64.StdEncoding.DecodeString(encoded) // the shape has checked it
		return append([]byte(nil), data...)
	}
	if publisher != nil {
		b.m.Publisher = &Publisher{publisher.at("id"), cmp.Or(publisher.text, publisher.at("name")), publisher.at("url"), decode(publisher.at("publicKey"))}
	}
	b.m.Signature = decode(cmp.Or(signature.value(), signature.at("value")))
	if signature != nil && publisher.get("publicKey") == nil {
		b.add(signature, `there is no $.publisher.publicKey to check it with; run "supervisor plugin sign", or remove the signature`)
	}
}
