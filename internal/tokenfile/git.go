package tokenfile

import (
	"strings"

	"supervisor/internal/bom"
	"supervisor/internal/gitfile"
)

func parseGit(keys Keys, data []byte) (document, error) {
	config, err := gitfile.ScanConfig(data)
	if err != nil {
		return document{}, err
	}
	text := string(data)
	var doc document
	if strings.HasPrefix(text, bom.Mark) {
		doc.mark = bom.Mark
	}
	headers, entries, comments := config.Headers, config.Entries, config.Comments
	for pos := len(doc.mark); pos < len(text); {
		start := skipBlanks(text, pos)
		var u *unit
		switch {
		case len(headers) > 0 && headers[0].Span.Start == start:
			u, headers = gitHeader(headers[0], text), headers[1:]
		case len(entries) > 0 && entries[0].Span.Start == start:
			u, entries = gitEntry(keys, doc.section(), entries[0], text), entries[1:]
			// A remark beside a token, often the previous token, goes with it.
			if u.hidden && len(comments) > 0 && comments[0].Start == skipBlanks(text, start+len(u.body)) {
				u.body, comments = text[start:comments[0].End], comments[1:]
			}
		case len(comments) > 0 && comments[0].Start == start:
			u, comments = newComment(keys, doc.section(), text[start:comments[0].End]), comments[1:]
		default:
			u = &unit{}
		}
		end := start + len(u.body)
		u.indent, u.ending = text[pos:start], lineEnding(text[end:])
		pos = end + len(u.ending)
		if err := doc.add(u); err != nil {
			return document{}, err
		}
	}
	return doc, nil
}

func gitHeader(h gitfile.Header, text string) *unit {
	body := text[h.Span.Start:h.Span.End]
	u := &unit{kind: header, body: body, shown: body, name: h.Section}
	if h.HasSubsection {
		subsection := scrubURLs(h.Subsection)
		u.name += "." + subsection
		if subsection != h.Subsection {
			u.shown = "[" + h.Section + ` "` + escape(subsection, `\"`, `\"`) + `"]`
		}
	}
	return u
}

// gitEntry judges the decoded value, so that quotes, escapes and continuation
// lines cannot disguise a URL, and writes a scrubbed value afresh.
func gitEntry(keys Keys, section string, e gitfile.Entry, text string) *unit {
	body := text[e.Span.Start:e.Span.End]
	value := scrubProxy(e.Name, scrubURLs(e.Value))
	u := &unit{kind: entry, body: body, shown: body, name: e.Name}
	u.hidden = e.Value != "" && (keys.match(e.Key()) || keys.match(section+"."+e.Name))
	if e.HasValue {
		u.value = "=" + value
	}
	if value != e.Value {
		written := escape(value, "\\\"\n\t\b", `\"ntb`)
		if strings.ContainsAny(value, "#;") || strings.Trim(value, " ") != value {
			written = `"` + written + `"`
		}
		u.shown = body[:len(e.Name)] + " = " + written
	}
	return u
}

// escape writes each byte of special as a backslash and the same byte of codes.
func escape(s, special, codes string) string {
	var out strings.Builder
	for _, c := range []byte(s) {
		if i := strings.IndexByte(special, c); i >= 0 {
			out.WriteByte('\\')
			c = codes[i]
		}
		out.WriteByte(c)
	}
	return out.String()
}

func skipBlanks(text string, pos int) int {
	return len(text) - len(strings.TrimLeft(text[pos:], blanks))
}

// lineEnding returns the rest of the line if it is blank, and "" otherwise.
func lineEnding(text string) string {
	rest := strings.TrimLeft(text, blanks+"\r")
	if rest != "" && rest[0] != '\n' {
		return ""
	}
	return text[:len(text)-len(strings.TrimPrefix(rest, "\n"))]
}
