package tokenfile

import (
	"slices"
	"strings"

	"supervisor/internal/gitfile"
)

// Keys holds the gitfile.MatchKey patterns of the keys whose values are tokens,
// such as "http.*extraheader" or "*token". In Lines, a pattern may match a key
// alone or as section.key.
type Keys []string

func (k Keys) match(key string) bool {
	return slices.ContainsFunc(k, func(pattern string) bool { return gitfile.MatchKey(pattern, key) })
}

func (k Keys) matchIn(section, name string) bool {
	return k.match(name) || section != "" && k.match(section+"."+name)
}

// inLine reports whether a line gives a token key a value, at its start or
// further on, as in an inline table. URLs must be scrubbed already, or the user
// name in https://x-token:secret@host would pass for a key.
func (k Keys) inLine(section, line string) bool {
	name, _, value := splitAssignment(line)
	if isToken(value) && k.matchIn(section, name) {
		return true
	}
	// A properties file needs no blank after its colon, but npm's keys hold
	// colons, so both readings are tried.
	if name, value, _ := strings.Cut(line, ":"); isToken(strings.TrimSpace(value)) && !strings.ContainsAny(name, "= \t") && k.matchIn(section, unquote(name)) {
		return true
	}
	return anyAssigned(line, k.match)
}

// inComment reports whether a comment is a token entry that was commented out.
// Its header may be commented out too, so a pattern's last part is enough.
func (k Keys) inComment(section, text string) bool {
	matchLast := func(name string) bool {
		return slices.ContainsFunc(k, func(pattern string) bool {
			last := pattern[strings.LastIndexByte(pattern, '.')+1:]
			return last != "*" && gitfile.MatchKey(last, name)
		})
	}
	text = strings.Trim(strings.TrimLeft(text, "#;!"+blanks), blanks)
	if _, separator, value := splitAssignment(text); separator != ' ' || !strings.ContainsAny(value, blanks) {
		// Not prose such as "token for the registry".
		if k.inLine(section, text) {
			return true
		}
	}
	return anyAssigned(text, func(name string) bool { return k.match(name) || matchLast(name) })
}

// splitAssignment splits a line that has no indent. The separator is '=', ':'
// or ' '.
func splitAssignment(line string) (name string, separator byte, value string) {
	end := strings.IndexAny(line, "="+blanks)
	if end < 0 {
		end = len(line)
	}
	name, value = line[:end], strings.Trim(line[end:], blanks)
	if value != "" && (value[0] == '=' || value[0] == ':') {
		return unquote(name), value[0], strings.TrimLeft(value[1:], blanks)
	}
	if name, found := strings.CutSuffix(name, ":"); found {
		return unquote(name), ':', value
	}
	return unquote(name), ' ', value
}

// anyAssigned reports whether text holds `name = token` or `"name": token` for
// a name that matches.
func anyAssigned(text string, matches func(name string) bool) bool {
	start := 0
	for i := range len(text) {
		if c := text[i]; c != '=' && (c != ':' || i == 0 || text[i-1] != '"') {
			continue
		}
		name := strings.TrimRight(text[start:i], `"'[]`+blanks)
		name = name[strings.LastIndexAny(name, `"'{],?&#;`+blanks)+1:]
		start = i + 1
		if name != "" && matches(name) && isToken(strings.Trim(text[start:], blanks)) {
			return true
		}
	}
	return false
}

// isToken reports whether a value is neither empty nor only a ${VARIABLE}.
func isToken(value string) bool {
	value = unquote(value)
	if name, found := strings.CutPrefix(value, "${"); found {
		rest := strings.TrimLeftFunc(name, func(r rune) bool {
			return r == '_' || r == '.' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
		})
		return rest != "}" && rest != "?}"
	}
	return value != ""
}

func unquote(s string) string {
	if len(s) >= 2 && (s[0] == '"' || s[0] == '\'') && s[len(s)-1] == s[0] {
		return s[1 : len(s)-1]
	}
	return s
}
