package tokenfile

import (
	"errors"
	"strings"
)

// viewMaven drops comments, <servers>, <proxies> and the elements whose name
// matches keys, and scrubs URLs from the rest.
func viewMaven(keys Keys, data []byte) ([]byte, error) {
	text := string(data)
	if err := checkText(text); err != nil {
		return nil, err
	}
	malformed := errors.New("the file is not plain, well-formed XML")
	var view []byte
	var open []string // the elements open inside a dropped one, itself included
	for text != "" {
		size := xmlTokenSize(text)
		if size < 0 {
			return nil, malformed
		}
		token := text[:size]
		text = text[size:]
		name, opens, closes := xmlTag(token)
		local := name[strings.IndexByte(name, ':')+1:]
		switch {
		case opens && (len(open) > 0 || local == "servers" || local == "proxies" || keys.match(local)):
			open = append(open, name)
		case closes && len(open) > 0:
			if open[len(open)-1] != name {
				return nil, malformed
			}
			open = open[:len(open)-1]
		case len(open) == 0 && !strings.HasPrefix(token, "<!--"):
			view = append(view, scrubURLs(token)...)
		}
	}
	if len(open) > 0 {
		return nil, malformed
	}
	return view, nil
}

// xmlTokenSize returns the size of the text or markup that starts text. It is
// -1 for unclosed markup and for a DOCTYPE, whose entities could hold a token.
func xmlTokenSize(text string) int {
	if text[0] != '<' {
		run, _, _ := strings.Cut(text, "<")
		return len(run)
	}
	for _, pair := range [][2]string{{"<!--", "-->"}, {"<![CDATA[", "]]>"}, {"<?", "?>"}} {
		if rest, found := strings.CutPrefix(text, pair[0]); found {
			if _, rest, found = strings.Cut(rest, pair[1]); !found {
				return -1
			}
			return len(text) - len(rest)
		}
	}
	if strings.HasPrefix(text, "<!") {
		return -1
	}
	var quote byte
	for i := range len(text) {
		switch c := text[i]; {
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == '>':
			return i + 1
		}
	}
	return -1
}

// xmlTag describes a start or end tag. Any other token neither opens nor closes.
func xmlTag(token string) (name string, opens, closes bool) {
	if token[0] != '<' || token[1] == '!' || token[1] == '?' || strings.HasSuffix(token, "/>") {
		return "", false, false
	}
	name, closes = strings.CutPrefix(token[1:], "/")
	return name[:strings.IndexAny(name, "> \t\r\n")], !closes, closes
}
