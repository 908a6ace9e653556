package filetools

import (
	"strconv"
	"unicode/utf8"
)

// maxRowText is how much of a line a row shows.
const maxRowText = 500

// rowWriter renders the matches of one file as grep does: "path:line:text",
// with hyphens in place of the colons for context.
type rowWriter struct {
	src     *source
	path    string
	context int64
	report  func(finding) bool

	// A match is held back until the next one, where its context must stop.
	pending  []byte
	adjacent bool
	last     line // the last line written
}

// add takes the next matching line, and reports whether to go on.
func (w *rowWriter) add(match line) bool {
	if !w.flush(match.number) {
		return false
	}
	start, lines := w.src.backward(match.start, w.context, w.last.next)
	w.adjacent = w.last.number > 0 && w.last.number == match.number-lines-1
	w.last = line{number: match.number - lines - 1, next: start}
	w.writeContext(lines)
	w.write(match, ':')
	return true
}

// flush reports the pending match with its context, short of line number stop.
func (w *rowWriter) flush(stop int64) bool {
	if len(w.pending) == 0 {
		return true
	}
	w.writeContext(min(w.context, stop-w.last.number-1))
	rows := string(w.pending)
	w.pending = w.pending[:0]
	return w.report(finding{text: rows, adjacent: w.adjacent})
}

func (w *rowWriter) writeContext(lines int64) {
	for range lines {
		start := w.last.next
		next, passed := w.src.forward(start, 1, unlimited)
		if passed == 0 {
			return
		}
		w.write(line{number: w.last.number + 1, start: start, next: next, focus: start}, '-')
	}
}

// write appends a row. Of a long line it shows the part around the match.
func (w *rowWriter) write(l line, separator byte) {
	w.last = l
	w.pending = append(append(w.pending, w.path...), separator)
	w.pending = append(strconv.AppendInt(w.pending, l.number, 10), separator)

	end := textEnd(w.src, l)
	from := max(l.start, min(l.focus-maxRowText/4, end-maxRowText))
	text := asString(w.src.slice(from, int(max(0, min(end-from, maxRowText+utf8.UTFMax)))))
	if from == 0 {
		text = text[markLength(text):]
	}
	if from > l.start {
		w.pending = append(w.pending, "[...]"...)
		text = text[runeBoundary(text, 0):]
	}
	if from+maxRowText+utf8.UTFMax < end {
		text = text[:runeBoundary(text, max(0, len(text)-utf8.UTFMax))] + "[...]"
	}
	w.pending = append(append(w.pending, visible(text)...), '\n')
}

// runeBoundary moves pos past the rest of a character that it lies inside.
func runeBoundary(text string, pos int) int {
	for limit := min(len(text), pos+utf8.UTFMax-1); pos < limit && !utf8.RuneStart(text[pos]); {
		pos++
	}
	return pos
}
