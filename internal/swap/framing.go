package swap

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// tokens returns the items of a header that is a list, in lower case.
func tokens(header http.Header, name string) []string {
	var items []string
	for item := range strings.SplitSeq(strings.ToLower(strings.Join(header.Values(name), ",")), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// declareFraming puts back the headers that net/http takes out of a chunked message.
func declareFraming(header http.Header, chunked bool, trailer http.Header) {
	if !chunked {
		return
	}
	header.Del("Content-Length")
	header.Set("Transfer-Encoding", "chunked")
	if len(trailer) > 0 {
		header.Set("Trailer", strings.Join(slices.Sorted(maps.Keys(trailer)), ", "))
	}
}

// endHead adds the headers and the empty line to a first line. Headers with invalid names are left out.
func endHead(head *bytes.Buffer, header http.Header) []byte {
	_ = header.Write(head) // a buffer takes everything
	head.WriteString("\r\n")
	return head.Bytes()
}

// chunker writes each piece of a body as one chunk, in one write.
type chunker struct {
	out   io.Writer
	chunk []byte
}

func (c *chunker) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	c.chunk = append(append(fmt.Appendf(c.chunk[:0], "%x\r\n", len(data)), data...), "\r\n"...)
	if _, err := c.out.Write(c.chunk); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (c *chunker) end(trailer http.Header, spellings []spelling) error {
	last := endHead(bytes.NewBufferString("0\r\n"), trailer)
	scrub(last, spellings)
	_, err := c.out.Write(last)
	return err
}
