// Package dotenv reads .env files, and makes stand-ins that have their keys and none of their values.
package dotenv

import (
	"strings"

	"supervisor/internal/bom"
)

const (
	blanks = " \t"
	lower  = "abcdefghijklmnopqrstuvwxyz"
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits = "0123456789"
)

// normalize drops a byte-order mark, and ends all lines alike.
func normalize(content string) string {
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(bom.Trim(content))
}

// Value returns the last value that a dotenv file gives a variable. Nothing is
// expanded, as that would read the environment, and a line that is no assignment is skipped.
func Value(content, variable string) (value string) {
	rest := normalize(content)
	for rest != "" {
		line, next, _ := strings.Cut(rest, "\n")
		left, right, assigns := strings.Cut(line, "=")
		words := strings.Fields(left)
		if len(words) == 2 && words[0] == "export" {
			words = words[1:]
		}
		if assigns && len(words) == 1 && words[0][0] != '#' {
			found := withoutComment(right)
			if start := strings.TrimLeft(right, " \t"); strings.HasPrefix(start, `"`) || strings.HasPrefix(start, "'") {
				var after string
				var closed bool
				if found, after, closed = cutQuoted(rest[len(line)-len(start):]); closed {
					_, next, _ = strings.Cut(after, "\n")
				}
			}
			if words[0] == variable {
				value = found
			}
		}
		rest = next
	}
	return value
}

func withoutComment(s string) string {
	for i := 1; i < len(s); i++ {
		if s[i] == '#' && (s[i-1] == ' ' || s[i-1] == '\t') {
			return strings.TrimSpace(s[:i])
		}
	}
	return strings.TrimSpace(s)
}

// cutQuoted splits s after the quotation that it starts with, which may span lines.
func cutQuoted(s string) (inside, after string, closed bool) {
	var out []byte
	for i := 1; i < len(s); i++ {
		switch {
		case s[i] == s[0]:
			return string(out), s[i+1:], true
		case s[i] == '\\' && i+1 < len(s) && (s[i+1] == s[0] || s[i+1] == '\\'):
			i++
		}
		out = append(out, s[i])
	}
	return "", "", false
}
