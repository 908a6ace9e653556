package audit

import (
	"encoding/hex"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// A byte takes at most six in JSON, and no record has more than two long strings,
// or one and three lists. That keeps every line within maxLineSize.
const (
	maxName     = 256     // bytes before escaping
	maxLong     = 4096    // likewise; any path that Linux takes
	maxListSize = 8 << 10 // bytes after escaping
)

// In a string, mark and two hexadecimal digits stand for one byte, and mark, "+"
// and a number for that many bytes left out. A mark in the original is written as
// its three bytes. Unlike a lone surrogate, this passes through every JSON parser.
const mark = string(utf8.RuneError)

// members is part of a JSON object. Each member starts with its comma.
type members []byte

func (m members) key(key string) members {
	return append(append(append(m, `,"`...), key...), `":`...)
}

func (m members) name(key, value string) members { return appendString(m.key(key), value, maxName) }
func (m members) long(key, value string) members { return appendString(m.key(key), value, maxLong) }

func (m members) count(key string, n uint64) members { return strconv.AppendUint(m.key(key), n, 10) }
func (m members) number(key string, n int64) members { return strconv.AppendInt(m.key(key), n, 10) }
func (m members) flag(key string, set bool) members  { return strconv.AppendBool(m.key(key), set) }

// list ends with mark, "+" and the number of items left out, if not all fit.
func (m members) list(key string, items []string) members {
	m = append(m.key(key), '[')
	start := len(m)
	for i, item := range items {
		if i > 0 {
			m = append(m, ',')
		}
		before := len(m)
		if m = appendString(m, item, maxLong); len(m)-start > maxListSize {
			m = append(appendOmitted(append(m[:before], '"'), len(items)-i), '"')
			break
		}
	}
	return append(m, ']')
}

func appendOmitted(out []byte, n int) []byte {
	return strconv.AppendInt(append(out, mark+"+"...), int64(n), 10)
}

func appendString(out []byte, s string, limit int) []byte {
	out = append(out, '"')
	kept := prefix(s, limit)
	for i := 0; i < len(kept); {
		r, size := utf8.DecodeRuneInString(kept[i:])
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r >= ' ' && r <= '~':
			out = append(out, byte(r))
		case r == utf8.RuneError:
			out, size = appendByte(out, kept[i]), 1
		default:
			out = appendRune(out, r)
		}
		i += size
	}
	if len(kept) < len(s) {
		out = appendOmitted(out, len(s)-len(kept))
	}
	return append(out, '"')
}

func appendByte(out []byte, b byte) []byte { return hex.AppendEncode(append(out, mark...), []byte{b}) }

// appendRune escapes all that could drive a terminal or reorder its text.
func appendRune(out []byte, r rune) []byte {
	if strconv.IsPrint(r) {
		return utf8.AppendRune(out, r)
	}
	for _, unit := range utf16.AppendRune(make([]uint16, 0, 2), r) {
		out = hex.AppendEncode(append(out, `\u`...), []byte{byte(unit >> 8), byte(unit)})
	}
	return out
}

// prefix returns at most limit bytes of s, and splits no character.
func prefix(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for end := limit; end > limit-utf8.UTFMax; end-- {
		if utf8.RuneStart(s[end]) {
			return s[:end]
		}
	}
	return s[:limit]
}
