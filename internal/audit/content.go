package audit

import "strings"

// coverContent covers the text that a command line spells out for a file: a
// here-string, and the arguments of echo or printf if the line writes anywhere.
func (m mask) coverContent(line string) {
	for _, at := range m.find(line, "<<<") {
		from := len(line) - len(strings.TrimLeft(line[at:], blanks))
		m.cover(from, wordEnd(line, from))
	}
	if !strings.Contains(line, ">") && !strings.Contains(line, "tee ") {
		return
	}
	for _, from := range append(m.find(line, "echo "), m.find(line, "printf ")...) {
		to := from
		for to < min(len(line), len(m)) && !strings.ContainsAny(line[to:to+1], ">|;&") {
			if isQuote(line[to]) {
				to = closingQuote(line, to)
			}
			to++
		}
		m.cover(from, len(strings.TrimRight(line[:min(to, len(line))], blanks)))
	}
}

// find returns the end of each occurrence of text in the part of line that is shown.
func (m mask) find(line, text string) (ends []int) {
	for at := 0; ; {
		next := strings.Index(line[at:len(m)], text)
		if next < 0 {
			return ends
		}
		at += next + len(text)
		ends = append(ends, at)
	}
}
