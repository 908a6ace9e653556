package audit

import "strings"

// These searches guess, and where a value's end is in doubt they hide too much.

const blanks = " \t"

// coverUserInfo covers what lies between "://" and the last "@" before a URL's path.
func (m mask) coverUserInfo(line string) {
	for at := 0; at < len(m); {
		_, rest, found := strings.Cut(line[at:], "://")
		if !found {
			return
		}
		at = len(line) - len(rest)
		if end := strings.IndexAny(rest, blanks); end >= 0 {
			rest = rest[:end]
		}
		// After a colon comes a port, or else a password, which may hold a slash.
		if host, _, _ := strings.Cut(rest, "/"); strings.Contains(host, "@") || !strings.Contains(strings.TrimSuffix(strings.TrimRight(host, "0123456789"), ":"), ":") {
			rest = host
		}
		m.cover(at, at+strings.LastIndexByte(rest, '@'))
	}
}

func (m mask) coverNamedValues(line string) {
	for start := 0; start < len(m); start++ {
		end := start
		for end < len(line) && isNameByte(line[end]) {
			end++
		}
		if end > start {
			m.cover(namedValue(line, start, end))
		}
		start = end
	}
}

func isNameByte(c byte) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || c == '_' || c == '-'
}

func isQuote(c byte) bool { return c == '\'' || c == '"' }

// namedValue returns the span of the credential that the name line[start:end]
// announces, which is empty if it announces none.
func namedValue(line string, start, end int) (from, to int) {
	name, rest := strings.ToLower(line[start:end]), line[end:]
	if rest == "" || name != "bearer" && !suggestsCredential(name) {
		return 0, 0
	}
	skipBlanks := func(at int) int { return len(line) - len(strings.TrimLeft(line[at:], blanks)) }
	// A name that opens a quoted word has all the rest of that word as its value.
	quoted := start > 0 && isQuote(line[start-1])
	switch unquoted := strings.TrimLeft(rest, `\'"`); {
	case quoted && (rest[0] == '=' || rest[0] == ':'):
		return skipBlanks(end + 1), closingQuote(line, start-1)
	case rest[0] == '=':
		from = end + 1
	case rest[0] == ':' && (skipBlanks(end+1) > end+1 || strings.HasSuffix(name, "authorization")):
		return skipBlanks(end + 1), len(line) // a header, whose value has several words
	case rest[0] == ':':
		from = end + 1
	case quoted && strings.HasPrefix(unquoted, ":"): // a member of a JSON object
		from = skipBlanks(len(line) - len(unquoted) + 1)
	case strings.HasPrefix(line[skipBlanks(end):], "= "):
		from = skipBlanks(skipBlanks(end) + 1)
	case skipBlanks(end) > end && (name[0] == '-' || name == "bearer" || strings.Contains(line[:start], " set ")):
		// Two dashes start the next flag, but more start a PEM key.
		if from = skipBlanks(end); strings.HasPrefix(line[from:], "--") && !strings.HasPrefix(line[from:], "---") {
			return 0, 0
		}
	default:
		return 0, 0
	}
	return from, wordEnd(line, from)
}

// suggestsCredential takes a name in lower case.
func suggestsCredential(name string) bool {
	for _, part := range [...]string{"token", "secret", "passw", "passphrase", "credential", "authorization", "cookie", "_pwd"} {
		if strings.Contains(name, part) {
			return true
		}
	}
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '_' || r == '-' }) {
		switch word {
		case "pass", "auth", "pat", "jwt", "creds", "sig", "signature", "bearer":
			return true
		}
		if strings.HasSuffix(word, "key") {
			return true
		}
	}
	return false
}

// wordEnd returns where the shell word at line[from] ends.
func wordEnd(line string, from int) int {
	for i := from; i < len(line); i++ {
		switch c := line[i]; {
		case strings.IndexByte(blanks+";&|", c) >= 0:
			return i
		case c == '\\' && (i > from || i+1 == len(line) || !isQuote(line[i+1])):
			i++ // but a leading \" opens a quotation within a quotation
		case isQuote(c) && i > from && endsQuotation(line, i):
			return i
		case isQuote(c):
			i = closingQuote(line, i)
		}
	}
	return len(line)
}

// endsQuotation reports whether the quote at line[at] ends a word that an earlier one opened.
func endsQuotation(line string, at int) bool {
	return (at+1 == len(line) || line[at+1] == ' ') && strings.Count(line[:at], line[at:at+1])%2 == 1
}

// closingQuote returns the place of the quote that matches line[open], or the line's end.
func closingQuote(line string, open int) int {
	const quoteInQuotes = `'\''`
	for i := open + 1; i < len(line); i++ {
		switch {
		case line[open] == '"' && line[i] == '\\':
			i++
		case strings.HasPrefix(line[i:], quoteInQuotes):
			i += len(quoteInQuotes) - 1
		case line[i] == line[open]:
			return i
		}
	}
	return len(line)
}
