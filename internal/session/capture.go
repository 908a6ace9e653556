package session

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// MaxInlineBytes bounds one stream of a command in a result. Clients cut or hide much more.
const MaxInlineBytes = 16_000

// Output is what a command wrote to one stream.
type Output struct {
	// Text is valid UTF-8. If Truncated, it is both ends around a line that says so.
	Text      string
	Truncated bool
	// File is the path in the jail of a truncated output, if it could be saved.
	File string
}

// capture keeps both ends of a stream in memory, and a long one in a file too.
type capture struct {
	spool  *spool
	call   uint64
	stream string

	head  []byte // all of it, until it is long
	tail  ring
	saved *spooled
}

func newCapture(s *spool, call uint64, stream string) *capture {
	return &capture{spool: s, call: call, stream: stream, tail: ring{size: MaxInlineBytes / 2}}
}

func (c *capture) write(data []byte) {
	if c.saved == nil {
		if len(c.head)+len(data) <= MaxInlineBytes {
			c.head = append(c.head, data...)
			return
		}
		c.saved = c.spool.create(fmt.Sprintf("%d.%s", c.call, c.stream))
		data = append(c.head, data...)
		c.head = data[:MaxInlineBytes/2]
	}
	c.saved.write(data)
	c.tail.write(data)
}

// finish must follow the last write. The saved file lasts only as long as the jail.
func (c *capture) finish(jailLives bool) Output {
	if c.saved == nil {
		return Output{Text: asText(c.head)}
	}
	c.saved.close()
	saved := c.saved.size
	if !jailLives {
		saved = 0
	}
	head := c.head[:wholeRunes(c.head)]
	tail := c.tail.from(c.tail.first(), c.tail.size)
	tail = tail[partialRune(tail):]
	where := "they could not be saved; send the output to a file to see them"
	switch {
	case saved == c.tail.total:
		where = "all of the output is in " + c.saved.path
	case saved > 0:
		where = fmt.Sprintf("the first %d bytes of the output are in %s", saved, c.saved.path)
	}
	omitted := c.tail.total - int64(len(head)+len(tail))
	out := Output{Truncated: true, Text: fmt.Sprintf("%s\n[%d bytes left out; %s]\n%s", asText(head), omitted, where, asText(tail))}
	if saved > 0 {
		out.File = c.saved.path
	}
	return out
}

// asText shows each run of NULs, or of bytes that are not UTF-8, as one character.
// Escaped one by one, binary output would be six times its limit.
func asText(data []byte) string {
	return strings.ToValidUTF8(strings.ReplaceAll(string(data), "\x00", "\xff"), "\uFFFD")
}

// wholeRunes returns the length of data without a character that its end cuts.
func wholeRunes(data []byte) int {
	for i := len(data) - 1; i >= max(0, len(data)-utf8.UTFMax+1); i-- {
		if utf8.RuneStart(data[i]) {
			if !utf8.FullRune(data[i:]) {
				return i
			}
			break
		}
	}
	return len(data)
}

// partialRune returns the length of the rest of a character that data starts with.
func partialRune(data []byte) (n int) {
	for n < min(len(data), utf8.UTFMax-1) && !utf8.RuneStart(data[n]) {
		n++
	}
	return n
}
