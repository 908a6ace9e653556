package gitfile

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Setting names keys that the jail may set, and the values it may give them.
type Setting struct {
	// Key is a MatchKey pattern whose first and last parts must also match the
	// entry's own section and name.
	Key string

	// Values holds literals, compared without letter case, and these kinds:
	//
	//	<any>       text without control characters other than newline and tab
	//	<bool>      a boolean as git reads it
	//	<int>       a decimal number, with an optional k, m or g
	//	<word>      letters, digits and -_./, not starting with -
	//	<remote>    a remote's name, ".", a URL, an scp-like address or a path
	//	<worktree>  a path
	Values []string
}

const (
	kindAny      = "<any>"
	kindBool     = "<bool>"
	kindInt      = "<int>"
	kindWord     = "<word>"
	kindRemote   = "<remote>"
	kindWorktree = "<worktree>"
)

// ParseSetting reads a rule such as "pull.rebase = <bool> | merges".
func ParseSetting(text string) (Setting, error) {
	key, values, found := strings.Cut(text, "=")
	if !found {
		return Setting{}, fmt.Errorf("%q: expected KEY = VALUE | VALUE", text)
	}
	s := Setting{Key: strings.TrimSpace(key)}
	if strings.IndexByte(s.Key, '.') < 1 || strings.HasSuffix(s.Key, ".") || strings.ContainsAny(s.Key, " \t\n") {
		return Setting{}, fmt.Errorf("%q: expected a key such as section.name or section.*.name", text)
	}
	kinds := []string{kindAny, kindBool, kindInt, kindWord, kindRemote, kindWorktree}
	for value := range strings.SplitSeq(values, "|") {
		value = strings.TrimSpace(value)
		if value == "" {
			return Setting{}, fmt.Errorf("%q: a value is empty", text)
		}
		if looksLikeKind(value) && !slices.Contains(kinds, value) {
			return Setting{}, fmt.Errorf("%q: unknown kind %s; the kinds are %s", text, value, strings.Join(kinds, ", "))
		}
		s.Values = append(s.Values, value)
	}
	return s, nil
}

func looksLikeKind(value string) bool {
	return strings.HasPrefix(value, "<") || strings.HasSuffix(value, ">")
}

// fits reports whether the entry's value is of the given kind or literal.
func (j *judge) fits(allowed string, e *Entry) bool {
	switch v := e.Value; allowed {
	case kindAny:
		return !strings.ContainsFunc(v, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' })
	case kindBool:
		return isBool(v)
	case kindInt:
		return isInt(v)
	case kindWord:
		return madeOf(v, "-_./") && v[0] != '-'
	case kindRemote:
		return j.fitsRemote(e)
	case kindWorktree:
		return v != "" && !hasControl(v) && j.places != nil && j.places.Worktree(v)
	default:
		return !looksLikeKind(allowed) && e.HasValue && equalFold(allowed, v)
	}
}

func isBool(v string) bool {
	words := []string{"", "true", "false", "yes", "no", "on", "off"}
	return isInt(v) || slices.ContainsFunc(words, func(word string) bool { return equalFold(word, v) })
}

func isInt(v string) bool {
	if v != "" && (v[0] == '-' || v[0] == '+') {
		v = v[1:]
	}
	if v != "" && strings.IndexByte("kmg", lower(v[len(v)-1])) >= 0 {
		v = v[:len(v)-1]
	}
	return v != "" && allDigits(v)
}

func allDigits(s string) bool { return strings.Trim(s, "0123456789") == "" }
