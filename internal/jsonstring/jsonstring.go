// Package jsonstring quotes and unquotes JSON strings a word at a time. File
// content passes through it, where a general codec would take most of a call's time.
package jsonstring

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"
)

const (
	word  = 8
	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// below marks the bytes of w that are less than limit. Only the lowest mark is exact.
func below(w, limit uint64) uint64 { return (w - ones*limit) &^ w & highs }

func equal(w, b uint64) uint64 { return below(w^(ones*b), 1) }

// special marks the bytes that cannot stand for themselves in a string.
func special(w uint64) uint64 { return below(w, ' ') | equal(w, '"') | equal(w, '\\') }

var (
	// shortEscape maps a byte to the letter after its backslash, and unescaped maps back.
	shortEscape = [256]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}
	unescaped   = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}
)

// Append appends text as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func Append(out []byte, text string) []byte {
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	in := unsafe.Slice(unsafe.StringData(text), len(text))
	out = append(slices.Grow(out, len(in)+len(in)/8+2*word), '"')
	for i := 0; i < len(in); {
		if i+word <= len(in) {
			w := binary.LittleEndian.Uint64(in[i:])
			out = binary.LittleEndian.AppendUint64(out, w)
			marks := special(w)
			if marks == 0 {
				i += word
				continue
			}
			plain := bits.TrailingZeros64(marks) / 8
			out, i = out[:len(out)-word+plain], i+plain
		}
		const hex = "0123456789abcdef"
		switch b := in[i]; {
		case shortEscape[b] != 0:
			out = append(out, '\\', shortEscape[b])
		case b < ' ':
			out = append(out, '\\', 'u', '0', '0', hex[b>>4], hex[b&15])
		default:
			out = append(out, b)
		}
		i++
	}
	return append(out, '"')
}

// Read returns the text of the JSON string that data starts with, and the size of that
// string. The size is 0 if it is malformed or not valid Unicode.
func Read(data []byte) (text string, size int) {
	if len(data) == 0 || data[0] != '"' {
		return "", 0
	}
	in := data[1:]
	out := make([]byte, len(in)) // no escape is shorter than what it stands for
	for i, n := 0, 0; i < len(in); {
		if i+word <= len(in) {
			w := binary.LittleEndian.Uint64(in[i:])
			binary.LittleEndian.PutUint64(out[n:], w)
			marks := special(w)
			if marks == 0 {
				i, n = i+word, n+word
				continue
			}
			plain := bits.TrailingZeros64(marks) / 8
			i, n = i+plain, n+plain
		}
		switch b := in[i]; {
		case b == '\\' && i+1 < len(in) && unescaped[in[i+1]] != 0:
			out[n] = unescaped[in[i+1]]
			i, n = i+2, n+1
		case b == '\\':
			r, size := escapedRune(in[i:])
			if size == 0 {
				return "", 0
			}
			i, n = i+size, n+utf8.EncodeRune(out[n:], r)
		case b == '"' && utf8.Valid(in[:i]):
			return unsafe.String(unsafe.SliceData(out), n), i + len(`""`)
		case b == '"', b < ' ':
			return "", 0
		default:
			out[n] = b
			i, n = i+1, n+1
		}
	}
	return "", 0
}

// escapedRune reads \uXXXX, or a surrogate pair of them. Anything else has size 0.
func escapedRune(in []byte) (r rune, size int) {
	const single = len(`\u0000`)
	unit := func(escape []byte) rune {
		if len(escape) >= single && escape[0] == '\\' && escape[1] == 'u' {
			if value, err := strconv.ParseUint(string(escape[2:single]), 16, 16); err == nil {
				return rune(value)
			}
		}
		return -1
	}
	switch r = unit(in); {
	case r < 0:
		return 0, 0
	case !utf16.IsSurrogate(r):
		return r, single
	}
	if r = utf16.DecodeRune(r, unit(in[single:])); r == utf8.RuneError {
		return 0, 0
	}
	return r, 2 * single
}
