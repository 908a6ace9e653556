package filetools

import (
	"bytes"
	"context"
	"errors"
	"math"
)

var errHole = errors.New("it has a long run of NUL bytes, so it is not text; inspect it in bash")

// unlimited stands for no bound on a position or a number of lines.
const unlimited = math.MaxInt64

// source reads a file of any size through one chunk of memory. After an error
// or the end of its context it behaves as an empty file, so loops over it stop
// and callers check err once.
type source struct {
	ctx  context.Context
	file file
	buf  []byte
	err  error
	// seeking makes a chunk of nothing but NULs an error. Crossing the hole of a
	// sparse file takes seconds, and finds no line.
	seeking bool

	data  []byte // what is cached
	start int64  // where data lies in the file
	atEnd bool   // whether data reaches the end of the file
}

// window returns the bytes from off, and whether they reach the end of the
// file. Unless they do, there are at least need of them. need is at most
// chunkBytes. The bytes last until the next call.
func (s *source) window(off int64, need int) (data []byte, atEnd bool) {
	if s.err != nil {
		return nil, true
	}
	skip, cached := off-s.start, int64(len(s.data))
	if skip >= 0 && (s.atEnd || skip+int64(need) <= cached) {
		return s.data[min(skip, cached):], s.atEnd
	}
	if s.err = s.ctx.Err(); s.err != nil {
		return nil, true
	}
	s.data, s.err = s.file.readAt(s.buf, off)
	s.start, s.atEnd = off, len(s.data) < len(s.buf)
	if s.seeking && !s.atEnd && s.data[0] == 0 && bytes.Count(s.data, []byte{0}) == len(s.data) {
		s.data, s.atEnd, s.err = nil, true, errHole
	}
	return s.data, s.atEnd
}

// slice returns the n bytes at off, or those before the end of the file.
func (s *source) slice(off int64, n int) []byte {
	data, _ := s.window(off, n)
	return data[:min(n, len(data))]
}

// forward moves from the line start off over n lines, stopping early at the
// end of the file or once past limit. A last line counts without a newline.
func (s *source) forward(off, n, limit int64) (pos, lines int64) {
	for lines < n && off <= limit {
		data, atEnd := s.window(off, chunkBytes/2)
		size, passed := skipLines(data, n-lines)
		off, lines = off+int64(size), lines+passed
		if atEnd {
			if lines < n && size > 0 && data[size-1] != '\n' {
				lines++
			}
			break
		}
		if lines < n && data[size-1] != '\n' && len(s.slice(off, 1)) == 0 {
			return off, lines + 1
		}
	}
	return off, lines
}

// backward moves from off, a line start or the end of the file, over n lines,
// stopping early at floor.
func (s *source) backward(off, n, floor int64) (pos, lines int64) {
	if n == 0 || off <= floor {
		return off, 0
	}
	// The byte before off ends a line instead of preceding one.
	for end := off - 1; end > floor && s.err == nil; {
		from := max(floor, end-chunkBytes/2)
		data := s.slice(from, int(end-from))
		for i := bytes.LastIndexByte(data, '\n'); i >= 0; i = bytes.LastIndexByte(data[:i], '\n') {
			if lines++; lines == n {
				return from + int64(i) + 1, lines
			}
		}
		end = from
	}
	return floor, lines + 1
}

// skipLines returns the size of data up to its nth newline, or all of it if
// there are fewer, and the number of newlines passed.
func skipLines(data []byte, n int64) (size int, passed int64) {
	// Counting is far quicker than finding, but wasted on a few lines.
	if n > 64 {
		if count := countNewlines(data); count < n {
			return len(data), count
		}
	}
	for ; passed < n; passed++ {
		i := bytes.IndexByte(data[size:], '\n')
		if i < 0 {
			return len(data), passed
		}
		size += i + 1
	}
	return size, passed
}

func countNewlines(data []byte) int64 { return int64(bytes.Count(data, []byte{'\n'})) }
