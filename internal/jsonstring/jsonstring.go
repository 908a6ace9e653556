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
			marks := below(w, ' ') | equal(w, '"') | equal(w, '\\')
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

// Unquote returns the text of a JSON string, or false if that is not valid Unicode.
//
// Precondition: quoted is a well-formed string, with its quotes.
func Unquote(quoted []byte) (string, bool) {
	in := quoted[1 : len(quoted)-1]
	out := make([]byte, len(in)) // no escape is shorter than what it stands for
	n := 0
	for i := 0; i < len(in); {
		if i+word <= len(in) {
			w := binary.LittleEndian.Uint64(in[i:])
			binary.LittleEndian.PutUint64(out[n:], w)
			marks := equal(w, '\\')
			if marks == 0 {
				i, n = i+word, n+word
				continue
			}
			plain := bits.TrailingZeros64(marks) / 8
			i, n = i+plain, n+plain
		}
		switch {
		case in[i] != '\\':
			out[n] = in[i]
			i, n = i+1, n+1
		case in[i+1] != 'u':
			out[n] = unescaped[in[i+1]]
			i, n = i+2, n+1
		default:
			r, size := escapedRune(in[i:])
			if size == 0 {
				return "", false
			}
			i, n = i+size, n+utf8.EncodeRune(out[n:], r)
		}
	}
	return unsafe.String(unsafe.SliceData(out), n), utf8.Valid(in)
}

// escapedRune reads \uXXXX, or a surrogate pair of them. Half a pair has size 0.
func escapedRune(in []byte) (r rune, size int) {
	const single = len(`\u0000`)
	unit := func(escape []byte) rune {
		value, _ := strconv.ParseUint(string(escape[2:single]), 16, 16) // it is well-formed
		return rune(value)
	}
	if r = unit(in); !utf16.IsSurrogate(r) {
		return r, single
	}
	if len(in) >= 2*single && in[single] == '\\' && in[single+1] == 'u' {
		if r = utf16.DecodeRune(r, unit(in[single:])); r != utf8.RuneError {
			return r, 2 * single
		}
	}
	return 0, 0
}
