package policy

import (
	"slices"
	"strconv"
	"strings"
)

// Widening is all that one of a project's files would open: paths, variables, grants, model providers.
type Widening struct {
	// File is absolute.
	File string
	// Lines are sorted, each "key = value". They hold no line numbers, so a comment changes nothing, and nor
	// does a new order. Values whose order counts share a line.
	Lines []string
	// Unordered is Lines with a line for each value, if that differs. Stored approvals may have this form, and then hold in any order.
	Unordered []string
}

// wideningOf describes what some clauses of a file open. The further lines say what else does.
func wideningOf(file string, clauses []clause, further ...string) Widening {
	sorted := func(clauses []clause) []string {
		return slices.Sorted(slices.Values(append(lines(clauses), further...)))
	}
	w := Widening{File: file, Lines: sorted(clauses)}
	if unordered := sorted(withoutOrder(clauses)); !slices.Equal(unordered, w.Lines) {
		w.Unordered = unordered
	}
	return w
}

// IsCoveredBy reports whether stored lines approve exactly this widening.
func (w Widening) IsCoveredBy(stored []string) bool {
	return slices.Equal(stored, w.Lines) || (w.Unordered != nil && slices.Equal(stored, w.Unordered))
}

// needs returns the least standing with which a file may give a key a value unasked.
func (l *loader) needs(c clause, value string) standing {
	switch {
	case c.key.tightens, c.key.tightest != "" && value == c.key.tightest:
		return untrusted
	case c.key.name == keyPermission && value == Ask && l.settings.last(keyPermission, c.name).Value != Never:
		return untrusted
	case c.key.name == keyAllowlist && opensPath(c.name, value), !c.key.permits:
		return personal
	}
	return project
}

// admit returns the clauses of a file that apply, and reports the rest.
func (l *loader) admit(file source, clauses []clause) []clause {
	if file.standing >= personal || file.needsApproval { // admitAgent has seen all of it
		return clauses
	}
	within, beyond := l.split(file.standing, clauses)
	if len(beyond) == 0 {
		return clauses
	}
	if file.standing == untrusted {
		l.warn(`%s: %s ignored: the file lies in the workspace, so it may only tighten; move it outside, or run "supervisor trust"`,
			beyond[0].origin, subject(beyond))
		return within
	}
	if l.isApproved(wideningOf(file.path, beyond)) {
		return clauses
	}
	l.agentAwaitsApproval = l.agentAwaitsApproval || slices.ContainsFunc(beyond, func(c clause) bool { return c.key.name == keyAgentPaths })
	l.warn(`%s: %s ignored until you approve what the file opens; review it with "supervisor trust"`, beyond[0].origin, subject(beyond))
	return within
}

// isApproved lists a widening that is not.
func (l *loader) isApproved(w Widening) bool {
	if l.from.IsApproved != nil && l.from.IsApproved(w) {
		return true
	}
	l.policy.Unapproved = append(l.policy.Unapproved, w)
	return false
}

// split parts what a file of some standing may say from what it may not.
func (l *loader) split(have standing, clauses []clause) (within, beyond []clause) {
	for _, c := range clauses {
		if len(c.values) == 0 && c.key.merge == adds {
			continue
		}
		kept, left := c, c
		kept.values, left.values = nil, nil
		for _, entry := range c.values {
			if l.needs(c, entry.Value) <= have {
				kept.values = append(kept.values, entry)
			} else {
				left.values = append(left.values, entry)
			}
		}
		// A list says something even when it is empty, since it takes the place of another.
		maySet := c.key.shape == aList && l.needs(c, "") <= have
		if len(kept.values) > 0 || maySet {
			within = append(within, kept)
		}
		if len(left.values) > 0 || (len(c.values) == 0 && !maySet) {
			beyond = append(beyond, left)
		}
	}
	return within, beyond
}

// lines writes clauses so that two that differ in effect differ in text.
func lines(clauses []clause) []string {
	var out []string
	for _, c := range clauses {
		if c.server != nil {
			out = append(out, c.server.lines()...)
			continue
		}
		name := c.name
		if strings.ContainsFunc(name, func(r rune) bool { return r != '-' && !isVariableName(string(r)) }) {
			name = strconv.Quote(name)
		}
		start := c.key.spelled(name) + " = "
		if len(c.values) == 0 {
			out = append(out, start+"[]")
		}
		for _, sequence := range c.key.sequences(c.values.Values()) {
			for i, value := range sequence {
				sequence[i] = c.key.shown(value)
			}
			out = append(out, start+strings.Join(sequence, ", "))
		}
	}
	slices.Sort(out)
	return slices.Compact(out)
}

// shown writes one value for a line.
func (k *key) shown(value string) string {
	// A header may hold a key, and these lines are shown and stored.
	if header, content, _ := strings.Cut(value, ": "); k.name == keyHeaders {
		value = header + ": " + digest(content)
	}
	if k.shape == aList || k.shape == aText {
		return strconv.Quote(value)
	}
	return value
}

// subject names the keys of some clauses, with the verb. It quotes nothing but our own words.
func subject(clauses []clause) string {
	var names []string
	for _, c := range clauses {
		name, _, _ := strings.Cut(c.key.name, ".*")
		if c.key.name == keyAllowlist && len(c.values) > 0 && opensPath(c.name, c.values[0].Value) {
			name = "paths on an allowlist"
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last] + " are"
	}
	return "its setting of " + names[0] + " is"
}
