package policy

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// matchesNothing stands in a filter whose entries were all dropped, since an empty one lets everything through.
const matchesNothing = `re:[^\s\S]`

// CompileFilter returns the test for a name, a glob or an "re:" expression. It matches a whole name, in any letter case.
// A wildcard stands for any character: servers and providers choose names, and one with a "/" or a line break must not slip by.
func CompileFilter(filter string) (matches func(name string) bool, err error) {
	if expression, ok := strings.CutPrefix(filter, "re:"); ok {
		compiled, err := regexp.Compile("(?is)" + expression)
		if err != nil {
			return nil, fmt.Errorf("%w; use RE2 syntax, which has no look-around or back-reference", err)
		}
		compiled.Longest()
		return func(name string) bool { return slices.Equal(compiled.FindStringIndex(name), []int{0, len(name)}) }, nil
	}
	plain := func(s string) string { return strings.ReplaceAll(strings.ToLower(s), "/", "\x00") }
	// As in Python's fnmatch, a backslash is ordinary and "[!" negates.
	pattern := strings.ReplaceAll(strings.ReplaceAll(plain(filter), `\`, `\\`), "[!", "[^")
	if _, err := path.Match(pattern, ""); err != nil {
		return nil, errors.New("it is not a valid pattern; check its brackets")
	}
	return func(name string) bool {
		matches, _ := path.Match(pattern, plain(name)) // the syntax is checked
		return matches || strings.EqualFold(name, filter)
	}, nil
}

// matching returns the first of the filters that matches a name, or nil.
func matching(filters List, name string) *Entry {
	for i, filter := range filters {
		if matches, err := CompileFilter(filter.Value); err == nil && matches(name) { // the parser has checked it
			return &filters[i]
		}
	}
	return nil
}
