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

// matchName matches a whole name, in any letter case, against a name, a glob or an "re:" expression.
func matchName(filter, name string) (bool, error) {
	if expression, ok := strings.CutPrefix(filter, "re:"); ok {
		compiled, err := regexp.Compile("(?i)" + expression)
		if err != nil {
			return false, fmt.Errorf("%w; use RE2 syntax, which has no look-around or back-reference", err)
		}
		compiled.Longest()
		return slices.Equal(compiled.FindStringIndex(name), []int{0, len(name)}), nil
	}
	// A model's name can hold a "/", at which the wildcards of path.Match would stop.
	plain := func(s string) string { return strings.ReplaceAll(strings.ToLower(s), "/", "\x00") }
	matches, err := path.Match(strings.ReplaceAll(plain(filter), "[!", "[^"), plain(name))
	if err != nil {
		return false, errors.New("it is not a valid pattern; check its brackets")
	}
	return matches, nil
}

// matching returns the first of the filters that matches a name, or nil.
func matching(filters List, name string) *Entry {
	for i, filter := range filters {
		if matches, _ := matchName(filter.Value, name); matches { // the parser has checked it
			return &filters[i]
		}
	}
	return nil
}
