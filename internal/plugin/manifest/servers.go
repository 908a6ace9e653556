package manifest

import (
	"cmp"
	"slices"

	"supervisor/internal/hostrule"
)

func (b *builder) servers(all *node) {
	if all != nil && all.kind == object && isOneServer(all) {
		all = &node{children: []*node{all}}
	}
	for _, n := range all.list() {
		// A server's tools are named beneath its id, so it shares the aliases' namespace.
		s := Server{
			ID:          b.claim("tools", cmp.Or(n.get("id"), &node{path: n.path, line: n.line, text: n.key})),
			Description: cmp.Or(n.at("description"), n.at("name")),
			Command:     n.at("command"), Args: n.get("args").values(), Hosts: n.get("hosts").values(),
		}
		b.declared(n.get("permissions"))
		if b.CheckCommand != nil {
			if err := b.CheckCommand(s.Command); err != nil {
				b.add(n.get("command"), "%v", err)
			}
		}
		if s.Hosts != nil {
			b.needAtRoot(n.get("hosts"), NetworkAccess)
		}
		for _, host := range n.get("hosts").list() {
			if _, err := hostrule.ParseAllow(host.text, ""); err != nil {
				b.add(host, "%v", err)
			}
		}
		for _, variable := range n.get("environment").list() {
			s.Environment = append(s.Environment, b.variable(variable, s.Environment))
		}
		b.m.MCP = append(b.m.MCP, s)
	}
}

func (b *builder) variable(n *node, earlier []Variable) Variable {
	v := Variable{n.at("name"), n.at("label"), n.at("description"), n.at("required") == "true", n.at("secret") == "true"}
	wasSecret, isShared := b.isSecret[v.Name]
	b.isSecret[v.Name] = v.Secret
	switch name := n.get("name"); {
	case v.Name == DataVariable:
		b.add(name, "%s is set by the supervisor; choose another name", v.Name)
	case isShared && slices.ContainsFunc(earlier, func(other Variable) bool { return other.Name == v.Name }):
		b.add(name, "%s is listed twice; keep one", v.Name)
	case isShared && wasSecret != v.Secret:
		b.add(name, `servers share the value of %s; give it the same "secret" in each`, v.Name)
	case b.CheckVariable != nil:
		if err := b.CheckVariable(v.Name); err != nil {
			b.add(name, "%v", err)
		}
	}
	return v
}

// Variables returns those of all servers, each once. One is required if any server requires it.
func (m *Manifest) Variables() (all []Variable) {
	index := map[string]int{}
	for _, server := range m.MCP {
		for _, v := range server.Environment {
			if i, isKnown := index[v.Name]; isKnown {
				all[i].Required = all[i].Required || v.Required
			} else {
				index[v.Name], all = len(all), append(all, v)
			}
		}
	}
	return all
}
