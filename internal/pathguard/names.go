package pathguard

import (
	"path"
	"strings"
	"unicode/utf8"
)

// fold maps the spellings that a case-insensitive file system treats as one name
// to one string. Going through upper case catches letters such as U+017F.
func fold(name string) string {
	for i := range len(name) {
		if name[i] >= utf8.RuneSelf {
			return strings.ToLower(strings.ToUpper(name))
		}
	}
	return strings.ToLower(name)
}

type matcher struct {
	Pattern
	prefix string // the text before the first wildcard, which settles most names
}

type matchers []matcher

func newMatchers(patterns []Pattern) matchers {
	list := make(matchers, len(patterns))
	for i, p := range patterns {
		p.Text = fold(p.Text)
		list[i] = matcher{Pattern: p, prefix: p.Text}
		if at := strings.IndexAny(p.Text, `*?[\`); at >= 0 {
			list[i].prefix = p.Text[:at]
		}
	}
	return list
}

// match returns the first pattern that matches a folded name, or nil.
func (list matchers) match(name string) *Pattern {
	for i := range list {
		if m := &list[i]; strings.HasPrefix(name, m.prefix) {
			if ok, _ := path.Match(m.Text, name); ok { // the policy has checked the syntax
				return &m.Pattern
			}
		}
	}
	return nil
}

// tree maps paths to values, one node per name.
// A folder has few children, and a list is quicker to build and to search than a map.
type tree[T any] struct {
	name        string
	first, next *tree[T]
	value       T
}

func (t *tree[T]) add(absolute string) *tree[T] {
	for name := range strings.SplitSeq(absolute, "/") {
		if name == "" {
			continue
		}
		child := t.child(name)
		if child == nil {
			child = &tree[T]{name: name, next: t.first}
			t.first = child
		}
		t = child
	}
	return t
}

// child is nil when no path goes through name, and on a nil tree.
func (t *tree[T]) child(name string) *tree[T] {
	if t == nil {
		return nil
	}
	child := t.first
	for child != nil && child.name != name {
		child = child.next
	}
	return child
}
