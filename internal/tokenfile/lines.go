package tokenfile

import (
	"errors"
	"strings"

	"supervisor/internal/bom"
)

// line is one physical line; its parts make it up exactly.
type line struct{ indent, body, ending string }

func (l line) isRemark() bool { return l.body == "" || strings.IndexByte("#;!", l.body[0]) >= 0 }

// cutHeader splits a "[section]" line into the header and the comment after it.
func (l line) cutHeader() (head, rest string, ok bool) {
	end := strings.IndexByte(l.body, ']')
	if end < 0 || l.body[0] != '[' {
		return "", "", false
	}
	rest = strings.TrimLeft(l.body[end:], "]")
	head = l.body[:len(l.body)-len(rest)]
	remark := line{body: strings.TrimLeft(rest, blanks)}
	return head, rest, remark.isRemark() && !strings.Contains(head, "=")
}

func splitLines(text string) []line {
	var lines []line
	for whole := range strings.Lines(text) {
		content := strings.TrimRight(whole, blanks+"\r\n")
		body := strings.TrimLeft(content, blanks+"\f")
		lines = append(lines, line{content[:len(content)-len(body)], body, whole[len(content):]})
	}
	return lines
}

// parseLines reads the union of several dialects. Where they disagree it takes
// the reading that hides more.
func parseLines(keys Keys, data []byte) (document, error) {
	text, marked := strings.CutPrefix(string(data), bom.Mark)
	if err := checkText(text); err != nil {
		return document{}, err
	}
	if strings.Count(text, "\r") != strings.Count(text, "\r\n") {
		// Some readers start a new line there and some do not.
		return document{}, errors.New("the file has a carriage return without a line feed")
	}
	var doc document
	if marked {
		doc.mark = bom.Mark
	}
	for lines := splitLines(text); len(lines) > 0; {
		l, size := lines[0], 1
		var u *unit
		if head, rest, ok := l.cutHeader(); ok {
			shown := scrubURLs(head)
			u = &unit{kind: header, body: head, shown: shown, name: strings.Trim(shown, "[]"+blanks)}
			if rest != "" {
				start := skipBlanks(rest, 0)
				lines[0], size = line{rest[:start], rest[start:], l.ending}, 0
			}
		} else if l.isRemark() {
			u = newComment(keys, doc.section(), l.body)
		} else {
			size = entrySize(keys, doc.section(), lines)
			u = linesEntry(keys, doc.section(), lines[:size])
		}
		u.indent = l.indent
		if size > 0 {
			u.ending = lines[size-1].ending
		}
		if err := doc.add(u); err != nil {
			return document{}, err
		}
		lines = lines[size:]
	}
	markExtended(doc.units)
	return doc, nil
}

// entrySize returns how many lines the entry that starts lines takes up: to the
// end of a TOML string or array, and on through continuation lines.
func entrySize(keys Keys, section string, lines []line) int {
	first := lines[0]
	name, _, value := splitAssignment(first.body)
	awaitsToken := value == "" && keys.matchIn(section, name)
	size := 1
	for closer := missingCloser(value); closer != "" && size < len(lines); size++ {
		if strings.Contains(lines[size].body, closer) {
			closer = ""
		}
	}
	for next := size; next < len(lines); next++ {
		l := lines[next]
		switch {
		case next == size && strings.HasSuffix(lines[size-1].body, `\`):
		case l.isRemark() && awaitsToken:
			continue
		case l.isRemark() || len(l.indent) <= len(first.indent):
			return size
		case !awaitsToken && startsUnit(keys, section, l):
			return size
		}
		size = next + 1
	}
	return size
}

func missingCloser(value string) string {
	for _, quotes := range []string{`"""`, "'''"} {
		if strings.HasPrefix(value, quotes) && strings.Count(value, quotes) == 1 {
			return quotes
		}
	}
	if strings.HasPrefix(value, "[") && !strings.Contains(value, "]") {
		return "]"
	}
	return ""
}

// startsUnit reports whether an indented line stands on its own, as it would in
// .npmrc, rather than continuing a value, as it would in pip.conf.
func startsUnit(keys Keys, section string, l line) bool {
	_, _, isHeader := l.cutHeader()
	name, separator, _ := splitAssignment(l.body)
	return isHeader || separator == '=' && !strings.Contains(name, "://") || keys.inLine(section, scrubURLs(l.body))
}

func linesEntry(keys Keys, section string, lines []line) *unit {
	u := &unit{kind: entry}
	var whole strings.Builder
	for _, l := range lines {
		whole.WriteString(l.indent + l.body + l.ending)
		body := scrubURLs(l.body)
		u.hidden = u.hidden || keys.inLine(section, body) || l.isRemark() && keys.inComment(section, body)
	}
	u.body = whole.String()[len(lines[0].indent) : whole.Len()-len(lines[len(lines)-1].ending)]
	u.shown = scrubURLs(u.body)
	joined := joinLines(u.shown)
	if direct := scrubURLs(joinLines(u.body)); direct != joined {
		// A backslash splits a URL's credentials.
		u.shown, joined = direct, direct
	}
	name, _, value := splitAssignment(joined)
	if scrubbed := scrubProxy(name, value); scrubbed != value {
		joined = joined[:strings.LastIndex(joined, value)] + scrubbed
		u.shown, value = joined, scrubbed
	}
	u.name, u.value = name, unquote(value)
	u.hidden = u.hidden || len(lines) > 1 && keys.inLine(section, joined)
	return u
}

// joinLines puts an entry on one line. A backslash joins without a blank.
func joinLines(text string) string {
	if !strings.Contains(text, "\n") {
		return text
	}
	var out strings.Builder
	for _, l := range splitLines(text) {
		body, continued := strings.CutSuffix(l.body, `\`)
		out.WriteString(body)
		if !continued {
			out.WriteByte(' ')
		}
	}
	return strings.TrimRight(out.String(), " ")
}

// markExtended changes the value of each entry that has a deeper one after it.
// Pip would join the two, so adding such a line changes the first entry's URL,
// and its credentials must not return.
func markExtended(units []*unit) {
	var previous *unit
	for _, u := range units {
		if u.kind != entry || u.hidden {
			continue
		}
		if previous != nil && previous.header == u.header && len(u.indent) > len(previous.indent) {
			previous.value += "\n" + u.name
		}
		previous = u
	}
}
