package tokenfile

import "strings"

// scrubURLs removes the credentials from every URL in text: all of the user
// information for http and https, where a token is often the user name, and
// the password for other schemes.
func scrubURLs(text string) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "://")
		if !found {
			if out.Len() == 0 {
				return text
			}
			return out.String() + text
		}
		out.WriteString(before)
		out.WriteString("://")
		text = rest
		url, _, _ := strings.Cut(rest, "://")
		at := userInfoEnd(url)
		if at < 0 {
			continue
		}
		text = rest[at+1:]
		if user, _, _ := strings.Cut(rest[:at], ":"); !endsWithHTTP(before) {
			out.WriteString(user)
			out.WriteByte('@')
		}
	}
}

// endsWithHTTP also accepts "git+https", and the "https\" of a properties file.
func endsWithHTTP(text string) bool {
	text = strings.TrimSuffix(text, `\`)
	text = strings.ToLower(text[max(0, len(text)-len("https")):])
	return strings.HasSuffix(text, "http") || text == "https"
}

// userInfoEnd returns the index of the @ before the host in what follows "://",
// or -1. A colon without a port after it starts a password, which people paste
// with /, ? and # unescaped.
func userInfoEnd(url string) int {
	at, inPassword := -1, false
	for i := range len(url) {
		switch url[i] {
		case ' ', '\t', '\r', '\n':
			return at
		case '/', '?', '#':
			if !inPassword {
				return at
			}
		case '@':
			at, inPassword = i, false
		case ':':
			isIPv6 := url[at+1] == '['
			inPassword = inPassword || !isIPv6 && !startsWithPort(url[i+1:])
		}
	}
	return at
}

func startsWithPort(text string) bool {
	rest := strings.TrimLeft(text, "0123456789")
	return len(rest) < len(text) && (rest == "" || strings.IndexByte(`/?#"',|`, rest[0]) >= 0)
}

// scrubProxy handles a proxy setting, which may be a URL without its scheme.
func scrubProxy(name, value string) string {
	if !strings.HasSuffix(strings.ToLower(name), "proxy") || strings.Contains(value, "://") {
		return value
	}
	at := userInfoEnd(value)
	if at < 0 {
		return value
	}
	quotes := len(value) - len(strings.TrimLeft(value, `"'`))
	return value[:quotes] + value[at+1:]
}
