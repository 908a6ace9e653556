package gitfile

import "strings"

// MatchKey reports whether key matches pattern, in which * stands for any run
// of characters, dots included. ASCII letter case is ignored.
func MatchKey(pattern, key string) bool {
	part, rest, starred := strings.Cut(pattern, "*")
	if !starred {
		return equalFold(pattern, key)
	}
	if !hasPrefixFold(key, part) {
		return false
	}
	for {
		key = key[len(part):]
		if part, rest, starred = strings.Cut(rest, "*"); !starred {
			return len(key) >= len(part) && equalFold(key[len(key)-len(part):], part)
		}
		// The leftmost match leaves the most for later parts, so none is retried.
		for !hasPrefixFold(key, part) {
			if key == "" {
				return false
			}
			key = key[1:]
		}
	}
}

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && equalFold(s[:len(prefix)], prefix)
}

// matchEntry is MatchKey for patterns that grant something. The first and last
// parts must match the entry's own section and name, because the jail chooses
// subsections: "a.*.b*" must not be met by the key a."x.b".command.
func matchEntry(pattern string, e *Entry) bool {
	section, _, _ := strings.Cut(pattern, ".")
	name := pattern[strings.LastIndexByte(pattern, '.')+1:]
	return MatchKey(section, e.Section) && MatchKey(name, e.Name) && MatchKey(pattern, e.Key())
}
