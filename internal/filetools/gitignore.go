package filetools

import "strings"

// rule is one line of an ignore file, as gitignore(5) defines it.
type rule struct {
	segments []segment
	negated  bool
	dirOnly  bool
	// anchored rules match the path from the ignore file's directory. The
	// others have one segment, and match a name at any depth.
	anchored bool
}

// segment is the part of a rule between two slashes.
type segment struct {
	tokens   []token
	anyDepth bool // "**": it matches any number of names
}

// token matches one byte of a name, or any run of them.
type token struct {
	kind tokenKind
	char byte
	set  *byteSet
}

type tokenKind uint8

const (
	exactByte tokenKind = iota
	byteInSet
	anyByte
	anyBytes
)

// parseIgnore returns the rules of an ignore file. Like git, it drops a
// malformed line silently. The rules keep no reference to content.
func parseIgnore(content string) []rule {
	var rules []rule
	for line := range strings.SplitSeq(content[markLength(content):], "\n") {
		line, _, _ = strings.Cut(strings.TrimSuffix(line, "\r"), "\x00")
		if strings.HasPrefix(line, "#") {
			continue
		}
		var r rule
		line, r.negated = strings.CutPrefix(trimUnescapedSpaces(line), "!")
		line, r.dirOnly = strings.CutSuffix(line, "/")
		r.anchored = strings.Contains(line, "/")
		if r.segments = parseSegments(strings.TrimPrefix(line, "/")); r.segments != nil {
			rules = append(rules, r)
		}
	}
	return rules
}

func trimUnescapedSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	return line[:min(len(line), len(trimmed)+backslashes%2)]
}

// parseSegments returns nil for a pattern that can match nothing.
func parseSegments(pattern string) []segment {
	var segments []segment
	for {
		tokens, rest, ok := parseTokens(pattern)
		if !ok || len(tokens) == 0 {
			return nil
		}
		text := pattern[:len(pattern)-len(rest)]
		anyDepth := len(text) > 1 && strings.Trim(text, "*") == ""
		// Only "**/" may match no name at all. Elsewhere it is "*/**".
		if !anyDepth || !strings.HasPrefix(rest, "/") {
			segments = append(segments, segment{tokens: tokens})
		}
		if anyDepth {
			segments = append(segments, segment{anyDepth: true})
		}
		if rest == "" {
			return segments
		}
		_, pattern, _ = cutByte(rest)
	}
}

// parseTokens reads up to a slash, escaped or not, that is outside brackets.
func parseTokens(pattern string) (tokens []token, rest string, ok bool) {
	for pattern != "" && pattern[0] != '/' && !strings.HasPrefix(pattern, `\/`) {
		var t token
		ok = true
		switch pattern[0] {
		case '*':
			t.kind, pattern = anyBytes, strings.TrimLeft(pattern, "*")
		case '?':
			t.kind, pattern = anyByte, pattern[1:]
		case '[':
			t.kind = byteInSet
			t.set, pattern, ok = parseBracket(pattern[1:])
		default:
			t.char, pattern, ok = cutByte(pattern)
		}
		if !ok {
			return nil, "", false
		}
		tokens = append(tokens, t)
	}
	return tokens, pattern, true
}

// matches takes the names, at least one, that lead from the ignore file's
// directory to an entry.
func (r *rule) matches(names []string, isDir bool) bool {
	if r.dirOnly && !isDir {
		return false
	}
	if !r.anchored {
		return r.segments[0].matches(names[len(names)-1])
	}
	return matchWildcards(len(r.segments), len(names),
		func(s int) bool { return r.segments[s].anyDepth },
		func(s, n int) bool { return r.segments[s].matches(names[n]) })
}

func (s *segment) matches(name string) bool {
	tokens := s.tokens
	// The last byte rules out most names, as most rules are names or "*.ext".
	if !tokens[len(tokens)-1].matches(name[len(name)-1]) {
		return false
	}
	return matchWildcards(len(tokens), len(name),
		func(t int) bool { return tokens[t].kind == anyBytes },
		func(t, i int) bool { return tokens[t].matches(name[i]) })
}

func (t token) matches(c byte) bool {
	switch t.kind {
	case exactByte:
		return c == t.char
	case byteInSet:
		return t.set.has(c)
	}
	return true
}
