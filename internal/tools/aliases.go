package tools

import "slices"

// Additions are what plugins add to a toolbox.
type Additions struct {
	Aliases      []Alias
	Instructions []string
}

// Alias is another name for a built-in tool.
//
// Invariant: a call is decided, run and logged as one of Target, so an alias gets around no
// rule. Rules for its own name can only take it away. Checked by TestAnAliasObeysItsTargetsRules.
type Alias struct{ Name, Target, Description string }

func aliasTools(builtIn []tool, aliases []Alias) (tools []tool) {
	for _, alias := range aliases {
		i := slices.IndexFunc(builtIn, func(t tool) bool { return t.name == alias.Target })
		if i < 0 || slices.ContainsFunc(builtIn, func(t tool) bool { return t.name == alias.Name }) {
			continue
		}
		t := builtIn[i]
		t.name, t.aliasOf = alias.Name, alias.Target
		if t.description = "Another name for " + alias.Target + ". " + t.description; alias.Description != "" {
			t.description = alias.Description + "\n\n" + t.description
		}
		tools = append(tools, t)
	}
	return tools
}
