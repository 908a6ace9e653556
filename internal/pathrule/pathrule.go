// Package pathrule matches real absolute paths against the entries of a tool's
// allowlist or denylist, in the syntax that Vibe gives them.
package pathrule

import (
	"errors"
	"path"
	"strings"

	"supervisor/internal/sys"
)

// The typed entries, whose paths hold no wildcard.
const (
	ExactPrefix     = "vibe-path:exact:"
	RecursivePrefix = "vibe-path:directory_recursive:"

	typed = "vibe-path:"
)

// Kind is how a rule reads its text.
type Kind uint8

// The kinds. The zero value matches nothing.
const (
	Exact     Kind = iota + 1
	Recursive      // the path and all beneath it
	Segments       // a pattern whose wildcards stay within one name
	Crossing       // a pattern whose wildcards also match "/"
)

// Rule is one parsed entry.
type Rule struct {
	Kind Kind
	// Text is a clean path, or a pattern for path.Match. In a Crossing one, NUL stands for "/".
	Text   string
	Origin string
}

// IsPath tells a path from a command in the allowlist of a shell tool. An absolute
// path with no wildcard is a program.
func IsPath(entry string) bool {
	return strings.HasPrefix(entry, typed) ||
		(strings.HasPrefix(entry, "/") && strings.ContainsAny(entry, "*?[") && !strings.Contains(entry, " "))
}

// ErrNeverMatches is the error for an entry that no absolute path can match.
var ErrNeverMatches = errors.New(`it is compared with a whole absolute path, so it never matches; start it with "/", "~/" or "*/"`)

// Allowing parses an entry of an allowlist. Each wildcard of an absolute one stays within a name.
func Allowing(entry, origin string) (Rule, error) { return parse(entry, origin, path.IsAbs(entry)) }

// Denying parses an entry of a denylist, or a sensitive pattern. Its wildcards cross folders.
func Denying(entry, origin string) (Rule, error) { return parse(entry, origin, false) }

func parse(entry, origin string, bySegment bool) (Rule, error) {
	for kind, prefix := range [...]string{Exact: ExactPrefix, Recursive: RecursivePrefix} {
		if rest, ok := strings.CutPrefix(entry, prefix); ok && prefix != "" && path.IsAbs(rest) {
			return Rule{Kind(kind), path.Clean(rest), origin}, nil
		}
	}
	switch {
	case strings.HasPrefix(entry, typed):
		return Rule{}, errors.New(`expected "` + ExactPrefix + `/FILE" or "` + RecursivePrefix + `/FOLDER"`)
	case entry == "" || !strings.ContainsAny(entry[:1], "/*?["):
		return Rule{}, ErrNeverMatches
	case !strings.ContainsAny(entry, "*?["):
		return Rule{Exact, path.Clean(entry), origin}, nil
	}
	rule := Rule{Segments, strings.ReplaceAll(strings.ReplaceAll(entry, `\`, `\\`), "[!", "[^"), origin}
	if !bySegment {
		rule.Kind, rule.Text = Crossing, flatten(rule.Text)
	}
	if _, err := path.Match(rule.Text, ""); err != nil {
		return Rule{}, errors.New("it is not a valid pattern; check its brackets")
	}
	return rule, nil
}

// flatten hides the slashes from path.Match, whose wildcards stop at one.
func flatten(s string) string { return strings.ReplaceAll(s, "/", "\x00") }

// Base returns the deepest path that holds every match, or nothing if that depends on a wildcard.
func (r Rule) Base() string {
	switch r.Kind {
	case Exact, Recursive:
		return r.Text
	case Segments:
		return path.Dir(r.Text[:strings.IndexAny(r.Text, `*?[\`)])
	}
	return ""
}

// List is a set of rules.
type List []Rule

// Match returns the first rule that matches a clean absolute path, or nil.
func (l List) Match(absolute string) *Rule {
	flat := ""
	for i := range l {
		r, matches := &l[i], false
		switch r.Kind {
		case Exact:
			matches = absolute == r.Text
		case Recursive:
			matches = sys.Within(absolute, r.Text)
		case Segments:
			matches, _ = path.Match(r.Text, absolute) // parse has checked the syntax
		case Crossing:
			if flat == "" {
				flat = flatten(absolute)
			}
			matches, _ = path.Match(r.Text, flat)
		}
		if matches {
			return r
		}
	}
	return nil
}
