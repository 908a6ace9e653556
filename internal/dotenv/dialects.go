package dotenv

import "strings"

// A dialect is one way to read the files. It returns the length of the statement that text starts with,
// which is whole lines. A value that it sees begin and not end takes all the rest.
type dialect func(text string) int

var dialects = [...]dialect{
	func(text string) int { return quotedStatement(text, true) },  // python-dotenv, godotenv, Docker Compose
	func(text string) int { return quotedStatement(text, false) }, // Node
	shellStatement,
	pemStatement,
}

// lineEnd returns the offset after the line that holds text[at].
func lineEnd(text string, at int) int {
	if i := strings.IndexByte(text[at:], '\n'); i >= 0 {
		return at + i + 1
	}
	return len(text)
}

func isQuote(c byte) bool { return c == '"' || c == '\'' || c == '`' }

func isComment(line string) bool { return strings.HasPrefix(strings.TrimLeft(line, blanks), "#") }

// closing returns the offset of the quote that closes the one at text[at], or len(text).
func closing(text string, at int, escapes bool) int {
	for i := at + 1; i < len(text); i++ {
		if text[i] == text[at] {
			return i
		} else if escapes && text[i] == '\\' {
			i++
		}
	}
	return len(text)
}

// quotedStatement knows quotes only at the start of a value. Some readers take a colon for the equals sign.
func quotedStatement(text string, escapes bool) int {
	line := text[:lineEnd(text, 0)]
	sign := strings.IndexAny(line, "=:")
	start := len(line) - len(strings.TrimLeft(line[sign+1:], blanks))
	if sign < 0 || isComment(line) || start == len(line) || !isQuote(line[start]) {
		return len(line)
	}
	return lineEnd(text, closing(text, start, escapes))
}

// shellStatement knows quotes anywhere, continued lines and here-documents. It also follows brackets, which
// hold a substitution, an array or pasted JSON. A quote or a bracket that a password has by chance opens nothing.
func shellStatement(text string) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		startsWord := i == 0 || strings.IndexByte(blanks+"\n", text[i-1]) >= 0
		switch c := text[i]; {
		case c == '\n' && depth == 0:
			return i + 1
		case c == '\\':
			i++
		case c == '#' && startsWord:
			if end := lineEnd(text, i); depth > 0 {
				i = end - 1
			} else {
				return end
			}
		case isQuote(c):
			if end := closing(text, i, c != '\'' || (i > 0 && text[i-1] == '$')); end < len(text) {
				i = end
			} else if startsWord || depth > 0 || strings.IndexByte(text[i+1:], c) >= 0 {
				return len(text)
			}
		case strings.HasPrefix(text[i:], "<<"):
			return len(text)
		case (c == '{' || c == '[' || c == '(') && (depth > 0 || startsWord || text[i-1] == '=' || text[i-1] == '$'):
			depth++
		case (c == '}' || c == ']' || c == ')') && depth > 0:
			depth--
		}
	}
	return len(text)
}

// pemStatement knows a key or a certificate that was pasted without quotes.
func pemStatement(text string) int {
	line := text[:lineEnd(text, 0)]
	begin := strings.LastIndex(line, "-----BEGIN")
	if begin < 0 || isComment(line) {
		return len(line)
	}
	for {
		end := strings.Index(text[begin:], "-----END")
		if end < 0 {
			return len(text)
		}
		// The next block of a chain can begin on the same line.
		after := lineEnd(text, begin+end)
		next := strings.Index(text[begin+end:after], "-----BEGIN")
		if next < 0 {
			return after
		}
		begin += end + next
	}
}
