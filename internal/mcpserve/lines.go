package mcpserve

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	readSize = 64 << 10
	// tailSize is enough for an id at the end of a message.
	tailSize = 256
)

// oversizedError is the error for a line past the limit. The line has been consumed.
type oversizedError struct{ id jsontext.Value }

func (*oversizedError) Error() string { return "the line is too long" }

// lineReader splits a stream into lines of bounded size.
type lineReader struct {
	in    *bufio.Reader
	limit int
}

func newLineReader(in io.Reader, limit int) lineReader {
	return lineReader{bufio.NewReaderSize(in, readSize), limit}
}

// next appends the next line that is not blank to an empty buffer. The last needs no newline.
func (r lineReader) next(line []byte) ([]byte, error) {
	for {
		part, err := r.in.ReadSlice('\n')
		line = append(line, part...)
		more := errors.Is(err, bufio.ErrBufferFull)
		switch {
		case len(line) > r.limit:
			return line[:0], r.skip(line, more)
		case more:
		case len(bytes.TrimSpace(line)) > 0:
			return line, nil
		case err != nil:
			return line[:0], err
		default:
			line = line[:0]
		}
	}
}

func (r lineReader) skip(start []byte, more bool) error {
	end := func(data []byte) []byte { return bytes.Clone(data[max(0, len(data)-tailSize):]) }
	tail := end(start)
	for more {
		part, err := r.in.ReadSlice('\n')
		tail, more = end(append(tail, end(part)...)), errors.Is(err, bufio.ErrBufferFull)
	}
	return &oversizedError{idOfOversized(start[:min(len(start), readSize)], tail).Clone()}
}
