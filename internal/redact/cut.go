package redact

import "strings"

// Cuts are the ends at which a text was cut out of a longer one.
type Cuts struct{ Start, End bool }

// Piece is String for a text that may begin or end inside a value. More than
// three bytes of a value at a cut are replaced as if the rest were there.
func (r *Redactor) Piece(text string, cut Cuts) string {
	if r == nil || len(text) <= harmlessPrefix {
		return text
	}
	// The longest part at each end wins. What the cut took from its form is put back, so that String finds that.
	var before, after string
	atStart, atEnd := harmlessPrefix, harmlessPrefix
	known := r.known.Load()
	for _, a := range [...]*automaton{known.plain, known.base64} {
		for _, f := range a.forms {
			if cut.Start && cut.End && strings.Contains(f.text, text) {
				return f.with
			}
			for n := min(len(f.text), len(text)); n > min(atStart, atEnd); n-- {
				if rest := len(f.text) - n; cut.Start && n > atStart && text[:n] == f.text[rest:] {
					atStart, before = n, f.text[:rest]
				}
				if cut.End && n > atEnd && text[len(text)-n:] == f.text[:n] {
					atEnd, after = n, f.text[n:]
				}
			}
		}
	}
	return r.String(before + text + after)
}
