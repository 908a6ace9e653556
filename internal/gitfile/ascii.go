package gitfile

import (
	"strings"
	"unicode"
)

// Git knows only ASCII classes and ASCII letter case. Unicode folding would
// equate words that git tells apart, such as "false" and "falſe".

func isBlank(c byte) bool   { return c == ' ' || c == '\t' }
func isDigit(c byte) bool   { return '0' <= c && c <= '9' }
func isLetter(c byte) bool  { return 'a' <= lower(c) && lower(c) <= 'z' }
func isKeyByte(c byte) bool { return isLetter(c) || isDigit(c) || c == '-' }

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

func equalFold(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) {
		if lower(a[i]) != lower(b[i]) {
			return false
		}
	}
	return true
}

// madeOf reports whether s is one or more letters, digits and bytes of extra.
func madeOf(s, extra string) bool {
	for i := range len(s) {
		if c := s[i]; !isLetter(c) && !isDigit(c) && strings.IndexByte(extra, c) < 0 {
			return false
		}
	}
	return s != ""
}

func hasControl(s string) bool { return strings.ContainsFunc(s, unicode.IsControl) }
