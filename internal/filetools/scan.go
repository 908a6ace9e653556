package filetools

import (
	"bytes"
	"cmp"
	"errors"
)

// errBinary ends the scan of a file at a chunk that holds a NUL byte.
var errBinary = errors.New("it is a binary file; search it in bash with grep -a")

// line is a place in a file.
type line struct {
	number int64 // from 1
	start  int64
	next   int64 // where the following line starts
	focus  int64 // where the match starts
}

// scanner finds the matching lines of one file.
type scanner struct {
	expr *expression
	// chunks runs through the file once. aside serves every other read, so
	// that the chunk in hand stays valid.
	chunks, aside source
	// found takes each matching line, and reports whether to go on.
	found func(line) bool
	// searched is set once the scan has gone past its first lines.
	searched bool
}

func (s *scanner) scan() error {
	at := line{number: 1}
	data, atEnd := s.chunks.window(0, chunkBytes)
	if isUTF16(asString(data)) {
		return errUTF16
	}
	at.start = int64(markLength(asString(data)))
	data = data[at.start:]
	for ; ; data, atEnd = s.chunks.window(at.start, chunkBytes) {
		if bytes.IndexByte(data, 0) >= 0 {
			return errBinary
		}
		if !atEnd {
			data = data[:bytes.LastIndexByte(data, '\n')+1]
		}
		var more bool
		if len(data) > 0 || atEnd {
			more = s.scanLines(data, at) && !atEnd
			if more {
				at.number, at.start = at.number+countNewlines(data), at.start+int64(len(data))
			}
		} else {
			more = s.scanLongLine(&at)
			at.number, at.start = at.number+1, at.next
		}
		if !more {
			return cmp.Or(s.chunks.err, s.aside.err)
		}
		s.searched = true
	}
}

// scanLines searches whole lines, of which first is the first.
func (s *scanner) scanLines(data []byte, first line) (more bool) {
	places := candidates{needles: s.expr.needles, data: data}
	number, counted := first.number, 0
	for from := 0; from < len(data); {
		place := places.next(from)
		if place == len(data) {
			break
		}
		if s.chunks.err = s.chunks.ctx.Err(); s.chunks.err != nil {
			return false
		}
		start := from + bytes.LastIndexByte(data[from:place], '\n') + 1
		rest, _ := skipLines(data[place:], 1)
		from = place + rest

		l := line{start: first.start + int64(start), next: first.start + int64(from)}
		text, _ := cutEnding(asString(data[start:from]))
		var match []int
		if len(text) <= s.expr.maxQuickLine {
			match = s.expr.re.FindStringIndex(text)
		} else {
			match = s.matchStreaming(l)
		}
		if match == nil {
			continue
		}
		number, counted = number+countNewlines(data[counted:start]), start
		l.number, l.focus = number, l.start+int64(match[0])
		if !s.found(l) {
			return false
		}
	}
	return true
}

// scanLongLine searches a line that is longer than a chunk, and sets l.next.
func (s *scanner) scanLongLine(l *line) (more bool) {
	promising := false
	// Windows overlap so that a needle cannot fall between two.
	for pos := l.start; ; pos = l.next - maxNeedleBytes {
		data, atEnd := s.chunks.window(pos, chunkBytes)
		size, ended := skipLines(data, 1)
		if bytes.IndexByte(data[:size], 0) >= 0 {
			s.chunks.err = errBinary
			return false
		}
		places := candidates{needles: s.expr.needles, data: data[:size]}
		promising = promising || places.next(0) < size
		if l.next = pos + int64(size); atEnd || ended > 0 {
			break
		}
	}
	if promising && s.chunks.err == nil {
		if match := s.matchStreaming(*l); match != nil {
			l.focus = l.start + int64(match[0])
			return s.found(*l)
		}
	}
	return true
}

func (s *scanner) matchStreaming(l line) []int {
	return s.expr.re.FindReaderIndex(&runeReader{src: &s.aside, pos: l.start, end: textEnd(&s.aside, l)})
}

// textEnd gives the position of a line's ending.
func textEnd(src *source, l line) int64 {
	from := max(l.start, l.next-int64(len(crlf)))
	_, e := cutEnding(asString(src.slice(from, int(l.next-from))))
	return l.next - int64(len(e))
}
