package filetools

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	maxGlobBytes = 4096
	// maxAlternatives bounds brace expansion, which is exponential.
	maxAlternatives = 256
	anyNames        = "**"
)

// globPattern is a doublestar pattern with its braces expanded and each
// alternative split at slashes, so that a walk can tell where not to go.
type globPattern [][]string

// parseGlob compiles pattern. With floating, an alternative without a slash
// matches a name at any depth.
func parseGlob(pattern string, floating bool) (globPattern, error) {
	if len(pattern) > maxGlobBytes || !doublestar.ValidatePattern(pattern) {
		return nil, fmt.Errorf("the glob %s is malformed or longer than %d bytes; close each [ and {, or escape it with a backslash", quote(pattern), maxGlobBytes)
	}
	var glob globPattern
	for pending := []string{pattern}; len(pending) > 0; {
		if len(glob)+len(pending) > maxAlternatives {
			return nil, fmt.Errorf("the braces in the glob give more than %d alternatives; use fewer", maxAlternatives)
		}
		text := pending[0]
		pending = pending[1:]
		if expanded := expandBraces(text); expanded != nil {
			pending = append(pending, expanded...)
			continue
		}
		if floating && !strings.Contains(strings.TrimSuffix(text, "/"), "/") {
			text = anyNames + "/" + text
		}
		glob = append(glob, slices.DeleteFunc(strings.Split(text, "/"), func(s string) bool { return s == "" || s == "." }))
	}
	return glob, nil
}

// expandBraces expands the first group of a pattern, or returns nil.
func expandBraces(pattern string) []string {
	var choices []string
	depth, opened, start := 0, 0, 0
	inBrackets := false
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case inBrackets || c == '[':
			inBrackets = c != ']'
		case c == '{':
			if depth++; depth == 1 {
				opened, start = i, i+1
			}
		case c == '}' && depth > 1:
			depth--
		case (c == ',' || c == '}') && depth == 1:
			choices, start = append(choices, pattern[start:i]), i+1
			if c == '}' {
				for n, choice := range choices {
					choices[n] = pattern[:opened] + choice + pattern[start:]
				}
				return choices
			}
		}
	}
	return nil
}

// matches reports whether the path made of names matches. As in a shell, a
// last "**" stands for the directory before it too, but not for a file.
func (g globPattern) matches(names []string, isDir bool) bool {
	return slices.ContainsFunc(g, func(parts []string) bool {
		names := names
		if !isDir && len(parts) > 0 && parts[len(parts)-1] == anyNames {
			names = names[:len(names)-1]
		}
		return matchWildcards(len(parts), len(names),
			func(p int) bool { return parts[p] == anyNames },
			func(p, n int) bool { return doublestar.MatchUnvalidated(parts[p], names[n]) })
	})
}

// reachesBelow reports whether anything inside the directory at names can match.
func (g globPattern) reachesBelow(names []string) bool {
	return slices.ContainsFunc(g, func(parts []string) bool {
		for i, part := range parts {
			if part == anyNames || i == len(names) {
				return true
			}
			if !doublestar.MatchUnvalidated(part, names[i]) {
				break
			}
		}
		return false
	})
}
