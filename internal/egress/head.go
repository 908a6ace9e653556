package egress

import (
	"bufio"
	"errors"
	"slices"
	"strings"
)

const (
	http10, http11 = "HTTP/1.0", "HTTP/1.1"

	connection, upgrade             = "Connection", "Upgrade"
	contentLength, transferEncoding = "Content-Length", "Transfer-Encoding"
)

// A head is the start line and the headers of a message. Heads are never passed on as they came, but written anew
// from what was parsed, so the next reader cannot see another target or another end than this one did.
type head struct {
	start string
	fields
}

type field struct{ name, value string }

// fields keep their order and their letter case.
type fields []field

// No error of a parser quotes its input, which from the upstream proxy can hold credentials.
var (
	errHeadTooLong = errors.New("its headers exceed 64 KiB")
	errControl     = errors.New("a line holds a control character")
	errField       = errors.New(`a header is not "Name: value" on one line`)
)

func readHead(in *bufio.Reader) (h head, err error) {
	budget := maxHead
	// Some clients send an empty line after a body.
	for h.start == "" {
		if h.start, _, err = readLine(in, &budget); err != nil {
			return head{}, err
		}
	}
	h.fields, err = readFields(in, &budget)
	return h, err
}

func readFields(in *bufio.Reader, budget *int) (all fields, err error) {
	for {
		line, _, err := readLine(in, budget)
		if err != nil || line == "" {
			return all, err
		}
		name, value, ok := strings.Cut(line, ":")
		if !ok || !isToken(name) {
			return nil, errField
		}
		all = append(all, field{name, trimBlanks(value)})
	}
}

// readLine returns a line without its end, which is LF or CRLF, and takes its size from the budget.
func readLine(in *bufio.Reader, budget *int) (line string, hadCR bool, err error) {
	for more := true; more; {
		part, err := in.ReadSlice('\n')
		if *budget -= len(part); *budget < 0 {
			return "", false, errHeadTooLong
		}
		if more = errors.Is(err, bufio.ErrBufferFull); err != nil && !more {
			return "", false, err
		}
		line += string(part)
	}
	line, hadCR = strings.CutSuffix(line[:len(line)-1], "\r")
	if strings.ContainsFunc(line, func(r rune) bool { return (r < ' ' && r != '\t') || r == 0x7f }) {
		return "", false, errControl
	}
	return line, hadCR, nil
}

func trimBlanks(s string) string { return strings.Trim(s, " \t") }

func isTokenByte(b byte) bool {
	return b > ' ' && b < 0x7f && strings.IndexByte(`"(),/:;<=>?@[\]{}`, b) < 0
}

func isToken(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r > 0x7f || !isTokenByte(byte(r)) })
}

func (h head) bytes() []byte {
	out := append(append(make([]byte, 0, 1024), h.start...), "\r\n"...)
	for _, f := range h.fields {
		out = append(append(out, f.name...), ": "...)
		out = append(append(out, f.value...), "\r\n"...)
	}
	return append(out, "\r\n"...)
}

// values returns the value of each header of one name.
func (all fields) values(name string) (values []string) {
	for _, f := range all {
		if strings.EqualFold(f.name, name) {
			values = append(values, f.value)
		}
	}
	return values
}

// words returns the members of a header that is a list, in lower case.
func (all fields) words(name string) (words []string) {
	for _, value := range all.values(name) {
		for word := range strings.SplitSeq(value, ",") {
			words = append(words, strings.ToLower(trimBlanks(word)))
		}
	}
	return words
}

func (all fields) without(names ...string) fields {
	unwanted := make(map[string]bool, len(names))
	for _, name := range names {
		unwanted[strings.ToLower(name)] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(f field) bool { return unwanted[strings.ToLower(f.name)] })
}

// endToEnd returns the headers that go further than one connection. Those that frame the body are not among them.
func (all fields) endToEnd() fields {
	return all.without(append(all.words(connection), connection, upgrade, contentLength, transferEncoding, "TE", "Keep-Alive",
		"Proxy-Connection", "Proxy-Authorization", "Proxy-Authenticate", "Proxy-Authentication-Info")...)
}

// isLast reports whether the sender of a message closes the connection after it.
func (all fields) isLast(version string) bool {
	return version == http10 || slices.Contains(all.words(connection), "close")
}
