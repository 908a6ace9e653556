package egress

import (
	"bufio"
	"errors"
	"io"
	"strconv"
	"strings"
)

// framing says where a body ends: after so many bytes, or as one of the constants.
type framing int64

const (
	// unframed has neither header. A request then has no body, and a response's lasts until the connection closes.
	unframed framing = -1
	chunked  framing = -2
)

var (
	errAmbiguous = errors.New(`its length is ambiguous; send either one Content-Length or, in HTTP/1.1, "Transfer-Encoding: chunked"`)
	errChunk     = errors.New("a chunk of its body is malformed")
)

func framingOf(all fields, version string) (framing, error) {
	lengths, codings := all.values(contentLength), all.values(transferEncoding)
	switch {
	case len(lengths)+len(codings) == 0:
		return unframed, nil
	case len(lengths) == 0 && len(codings) == 1 && isToken(codings[0]) && strings.EqualFold(codings[0], "chunked") && version == http11:
		return chunked, nil
	case len(codings) > 0:
		return 0, errAmbiguous
	}
	length, err := strconv.ParseUint(lengths[0], 10, 63)
	for _, other := range lengths {
		if err != nil || other != lengths[0] {
			return 0, errAmbiguous
		}
	}
	return framing(length), nil
}

func (f framing) fields() fields {
	switch f {
	case unframed:
		return nil
	case chunked:
		return fields{{transferEncoding, "chunked"}}
	}
	return fields{{contentLength, strconv.FormatInt(int64(f), 10)}}
}

// copyBody streams a body, and holds nothing back while it waits for more. Since out keeps its first error,
// only its flushes are checked.
func copyBody(out *bufio.Writer, in *bufio.Reader, f framing) (err error) {
	switch f {
	case chunked:
		err = copyChunks(out, in)
	case unframed:
		if err = copyBytes(out, in, 1<<63-1); errors.Is(err, io.EOF) {
			err = nil
		}
	default:
		err = copyBytes(out, in, int64(f))
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

func copyBytes(out *bufio.Writer, in *bufio.Reader, n int64) error {
	for n > 0 {
		if in.Buffered() == 0 {
			if err := out.Flush(); err != nil {
				return err
			}
		}
		data, err := waiting(in)
		if err != nil {
			return err
		}
		data = data[:min(int64(len(data)), n)]
		_, _ = out.Write(data)
		_, _ = in.Discard(len(data))
		n -= int64(len(data))
	}
	return nil
}

// copyChunks writes each size anew and without its extensions, on which parsers disagree.
func copyChunks(out *bufio.Writer, in *bufio.Reader) error {
	for {
		line, err := readChunkLine(out, in)
		if err != nil {
			return err
		}
		digits, _, _ := strings.Cut(line, ";")
		size, err := strconv.ParseUint(strings.TrimRight(digits, " \t"), 16, 63)
		if err != nil {
			return errChunk
		}
		if size == 0 {
			return copyTrailer(out, in)
		}
		_, _ = out.WriteString(strconv.FormatUint(size, 16) + "\r\n")
		if err := copyBytes(out, in, int64(size)); err != nil {
			return err
		}
		_, _ = out.WriteString("\r\n")
		if line, err = readChunkLine(out, in); err != nil {
			return err
		} else if line != "" {
			return errChunk
		}
	}
}

func readChunkLine(out *bufio.Writer, in *bufio.Reader) (string, error) {
	if err := out.Flush(); err != nil {
		return "", err
	}
	budget := maxHead
	line, hadCR, err := readLine(in, &budget)
	if err == nil && !hadCR {
		err = errChunk
	}
	return line, err
}

func copyTrailer(out *bufio.Writer, in *bufio.Reader) error {
	budget := maxHead
	trailer, err := readFields(in, &budget)
	if err == nil {
		_, err = out.Write(head{"0", trailer.endToEnd().without("Host")}.bytes())
	}
	return err
}
