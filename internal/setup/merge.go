package setup

import (
	"fmt"
	"slices"
	"strings"

	"supervisor/internal/configfile"
	"supervisor/internal/jail/plan"
)

const (
	serveWord = "serve"
	// A list that ends in flagsWord or has commandKey is set whole. Any other only adds to the user's.
	flagsWord  = "{flags}"
	commandKey = "command"
)

// DefaultFlags leave it to the walls what a command may do. Two of the agents cannot show
// our questions, and none can when it runs headless.
var DefaultFlags = []string{"--auto-approve"}

// A merger lays a recipe's settings over a document.
type merger struct {
	doc *configfile.Document
	// flags are nil if the user gave none.
	flags []string
	// preferences are the recipe's.
	preferences []string
	// registered are the flags that the document has after the merge, if it names the server.
	registered []string
	steps      []step
	lines      []string
}

// fill puts values in the place of the words in braces, and variables in that of "$NAME".
// It reports whether to leave n out: it names a variable that is not set, or holds only such.
func fill(n *configfile.Node, host *plan.Host, values map[string]string) (isUnset bool) {
	if name, ok := strings.CutPrefix(n.Text, "$"); ok {
		n.Text = host.Getenv(name)
		return n.Text == ""
	} else if value, ok := values[n.Text]; ok {
		n.Text = value
	}
	n.Children = slices.DeleteFunc(n.Children, func(child *configfile.Node) bool { return fill(child, host, values) })
	return !n.IsScalar() && len(n.Children) == 0
}

func (m *merger) mergeAll(path []string, want *configfile.Node) error {
	for _, child := range want.Children {
		if err := m.merge(append(slices.Clip(path), child.Name()), child); err != nil {
			return err
		}
	}
	return nil
}

func (m *merger) merge(path []string, want *configfile.Node) error {
	have := m.doc.Root.Find(path...)
	switch {
	case want.Find(flagsWord) != nil:
		return m.commandLine(path, want)
	case have != nil && isAmong(path, m.preferences):
		return nil
	case want.IsScalar() || want.Key == commandKey:
		return m.set(path, want, want)
	case have == nil:
		if err := m.make(path, want); err != nil {
			return err
		}
	case have.IsScalar() && (want.Kind == configfile.Table || have.Text == "null"):
		empty := &configfile.Node{Kind: want.Kind}
		if err := m.set(path, empty, empty); err != nil {
			return err
		}
	case have.Kind != want.Kind:
		kind := map[configfile.Kind]string{configfile.List: "a list", configfile.Table: "a table"}[want.Kind]
		return fmt.Errorf("%s is not %s; correct it", configfile.DottedKey(path...), kind)
	}
	return m.mergeAll(path, want)
}

// make adds a table or list with as little in it as can be found again.
func (m *merger) make(path []string, want *configfile.Node) error {
	made := &configfile.Node{Key: want.Key, Kind: want.Kind}
	steps := []step{{Path: path, Made: true}}
	name := func(table *configfile.Node) []*configfile.Node {
		if table.Key != "" {
			return nil
		}
		return []*configfile.Node{table.Find(configfile.NameKey)}
	}
	made.Children = name(want)
	// In TOML one header makes both.
	if first := want.Children[0]; first.Kind == configfile.Table && m.doc.Format == configfile.TOML {
		made.Children = append(made.Children, &configfile.Node{Key: first.Key, Kind: first.Kind, Children: name(first)})
		steps = append(steps, step{Path: append(slices.Clip(path), first.Name()), Made: true})
	}
	m.steps = append(m.steps, steps...)
	return atKey(path, m.doc.Add(m.doc.Root.Find(path[:len(path)-1]...), made))
}

// commandLine keeps the flags that the user has, unless others were given. They may hold tokens, so they are not shown.
func (m *merger) commandLine(path []string, want *configfile.Node) error {
	line := func(flags []string) *configfile.Node {
		n := &configfile.Node{Key: want.Key, Kind: configfile.List, Children: slices.Clone(want.Children[:len(want.Children)-1])}
		for _, flag := range flags {
			n.Children = append(n.Children, &configfile.Node{Kind: configfile.String, Text: flag})
		}
		return n
	}
	have := m.doc.Root.Find(path...)
	switch {
	case m.flags != nil:
		m.registered = m.flags
		return m.set(path, line(m.flags), line(m.flags))
	case have.Find(serveWord) == nil:
		m.registered = DefaultFlags
		return m.set(path, line(DefaultFlags), line(DefaultFlags))
	}
	var kept []string
	for _, flag := range have.Children[slices.IndexFunc(have.Children, func(n *configfile.Node) bool { return n.Text == serveWord })+1:] {
		if isOurs := strings.HasPrefix(flag.Text, "--") && want.Find(flag.Text) != nil; !isOurs {
			kept = append(kept, flag.Text)
		}
	}
	m.registered = kept
	return m.set(path, line(kept), line([]string{"(your flags)"}))
}

func (m *merger) set(path []string, want, shown *configfile.Node) error {
	format, have, parent := m.doc.Format, m.doc.Root.Find(path...), m.doc.Root.Find(path[:len(path)-1]...)
	s := step{Path: path, Wrote: format.Encode(want)}
	line := configfile.DottedKey(path...) + " = " + format.Encode(shown)
	switch {
	case have != nil && format.Encode(have) == s.Wrote:
		return nil
	case have != nil:
		s.Was = m.doc.Source(have)
		m.steps, m.lines = append(m.steps, s), append(m.lines, "~ "+line+" (was "+describe(s.Was)+")")
		return atKey(path, m.doc.Replace(have, s.Wrote))
	case parent.Kind == configfile.List:
		m.lines = addItem(m.lines, "+ "+configfile.DottedKey(path[:len(path)-1]...)+" gains ", s.Wrote)
	default:
		m.lines = append(m.lines, "+ "+line)
	}
	m.steps = append(m.steps, s)
	return atKey(path, m.doc.Add(parent, want))
}

// addItem keeps the items of one list on one line.
func addItem(lines []string, start, item string) []string {
	if last := len(lines) - 1; last >= 0 && strings.HasPrefix(lines[last], start) {
		lines[last] += ", " + item
		return lines
	}
	return append(lines, start+item)
}

// describe shows a value of the user's only if it cannot be a token.
func describe(source string) string {
	if source == "true" || source == "false" || source == "null" {
		return source
	}
	return "another value"
}

func atKey(path []string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", configfile.DottedKey(path...), err)
	}
	return nil
}
