package manifest

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"supervisor/internal/text"
)

// A shape is what one value may look like. The check and the published schema both come from it.
type shape struct {
	kind kind
	// want describes a good value, where the other fields cannot.
	want string

	// A string has at most longest characters, unless that is zero. A string or number is one of among, if there are any.
	longest int
	pattern *regexp.Regexp
	among   []string

	// An array has items. So has an object whose keys the author chooses.
	item, keys *shape
	least      int
	isSet      bool

	fields []field
	// stray is the remedy for an unknown field, if there is a better one than to remove it.
	stray string

	// pick returns the one of choices that a value is meant to be.
	choices []*shape
	pick    func(*node) *shape
}

type field struct {
	// names are the field's own, then other spellings.
	names      []string
	isRequired bool
	shape      *shape
	help       string
}

func (s *shape) describe() string {
	switch {
	case s.want != "":
		return s.want
	case len(s.among) == 1 && s.kind == str:
		return strconv.Quote(s.among[0])
	case s.among != nil:
		return "one of " + strings.Join(s.among, ", ")
	case s.kind == boolean:
		return "true or false, without quotes"
	case s.kind == array:
		return "a list in [ ]"
	case s.kind == object:
		return "an object in { }"
	}
	return "a string"
}

// check quotes only values that are to be one of a list, since a key may have been pasted anywhere else.
func (p *Problems) check(n *node, s *shape) {
	if s.pick != nil {
		s = s.pick(n)
	}
	switch {
	case n.kind != s.kind:
		p.add(n, "found a JSON %s; write %s", n.kind, s.describe())
	case n.kind == number:
		if value, err := strconv.ParseFloat(n.text, 64); err != nil || !slices.Contains(s.among, fmt.Sprint(value)) {
			p.add(n, "this value is not supported; write %s", s.describe())
		}
	case n.kind == str:
		p.checkText(n, n.text, s)
	case s.item != nil:
		p.checkItems(n, s)
	case n.kind == object:
		p.checkFields(n, s)
	}
}

func (p *Problems) checkText(n *node, value string, s *shape) {
	switch length := utf8.RuneCountInString(value); {
	case s.among != nil && !slices.Contains(s.among, value):
		p.add(n, "%s is not known%s; write %s", quote(value), text.Slip(value, s.among), s.describe())
	case s.longest > 0 && length > s.longest:
		p.add(n, "it has %d characters; shorten it to %d", length, s.longest)
	case s.pattern != nil && !s.pattern.MatchString(value):
		p.add(n, "this value is not valid; write %s", s.describe())
	}
}

func (p *Problems) checkItems(n *node, s *shape) {
	if len(n.children) < s.least {
		p.add(n, "it is empty; write %s", s.describe())
	}
	seen := map[string]bool{}
	for _, child := range n.children {
		if p.isFull() {
			return
		}
		if s.keys != nil {
			p.checkText(child, child.key, s.keys)
		}
		if p.check(child, s.item); s.isSet && child.kind == str && seen[child.text] {
			p.add(child, "%s is listed twice; keep one", quote(child.text))
		}
		seen[child.text] = true
	}
}

func (p *Problems) checkFields(n *node, s *shape) {
	var known []string
	for _, f := range s.fields {
		known = append(known, f.names[0])
	}
	given := map[string]string{}
	for _, child := range n.children {
		i := slices.IndexFunc(s.fields, func(f field) bool { return slices.Contains(f.names, child.key) })
		switch {
		case p.isFull():
			return
		case i < 0:
			p.add(child, "unknown field%s; %s (known here: %s)", text.Slip(child.key, known), cmp.Or(s.stray, "correct or remove it"), strings.Join(known, ", "))
		case given[known[i]] != "":
			p.add(child, "it means the same as %q; keep one", given[known[i]])
		default:
			given[known[i]], child.key = child.key, known[i]
			p.check(child, s.fields[i].shape)
		}
	}
	for i, f := range s.fields {
		if f.isRequired && given[known[i]] == "" {
			p.add(&node{path: memberPath(n.path, known[i]), line: n.line}, "this field is required; add it, as %s", f.shape.describe())
		}
	}
}
