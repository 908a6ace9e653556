package permit

import (
	"iter"
	"slices"
	"strings"

	"supervisor/internal/pathrule"
	"supervisor/internal/policy"
	"supervisor/internal/shell"
)

// prefixes maps the first words of commands to values. A look-up costs the same however many there are.
type prefixes[T any] struct {
	value *T
	next  map[string]*prefixes[T]
}

func (p *prefixes[T]) set(words []string, value T) {
	if len(words) == 0 {
		return
	}
	for _, word := range words {
		if p.next == nil {
			p.next = map[string]*prefixes[T]{}
		}
		if p.next[word] == nil {
			p.next[word] = new(prefixes[T])
		}
		p = p.next[word]
	}
	p.value = &value
}

// matches yields the value of each prefix of a command, shortest first.
func (p *prefixes[T]) matches(words []shell.Word) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		node := p
		for _, word := range words {
			if node = node.next[word.Text]; node == nil || (node.value != nil && !yield(node.value)) {
				return
			}
		}
	}
}

// allowance is an entry of bash's allowlist.
type allowance struct {
	entry    policy.Entry
	readOnly bool
}

func newAllowlist(entries, readOnly policy.List) prefixes[allowance] {
	restrained := map[string]bool{}
	for _, entry := range readOnly {
		restrained[strings.Join(shell.Split(entry.Value), "\x00")] = true
	}
	var list prefixes[allowance]
	for _, entry := range entries {
		if !pathrule.IsPath(entry.Value) {
			words := shell.Split(entry.Value)
			list.set(words, allowance{entry, restrained[strings.Join(words, "\x00")]})
		}
	}
	return list
}

// allowance returns the entry that gives a command the most, or nil.
func (r *Rules) allowance(words []shell.Word) (best *allowance) {
	for match := range r.allowed.matches(words) {
		if best == nil || best.readOnly {
			best = match
		}
	}
	return best
}

func startsWith(words []shell.Word, prefix []string) bool {
	return len(prefix) <= len(words) &&
		slices.EqualFunc(words[:len(prefix)], prefix, func(word shell.Word, text string) bool { return word.Text == text })
}
