package filetools

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strings"
	"unicode/utf8"
)

const (
	// caseBit makes an ASCII letter lower case.
	caseBit = 0x20
	// maxNeedleBytes bounds the work spent on one false candidate.
	maxNeedleBytes = 32
	// commonBytes are the usual bytes of source code, the commonest first.
	commonBytes = " et\n\tarsnio0c,ldu.pf)(m/xg_1=h\"bv2y:w-{}k*"
	// eachByte spreads a byte over a word when multiplied by it.
	eachByte = 0x0101010101010101
)

func isLetter(c byte) bool { return 'a' <= c|caseBit && c|caseBit <= 'z' }

// needle is a short string to look for, perhaps regardless of ASCII case.
type needle struct {
	text     string // not empty; in lower case if foldCase
	foldCase bool
	// rare and second are the positions of its two least common bytes.
	rare, second int
}

func newNeedle(text string, foldCase bool) needle {
	n := needle{text: text[:min(len(text), maxNeedleBytes)], foldCase: foldCase}
	rarity := func(i int) uint { return uint(strings.IndexByte(commonBytes, n.text[i])) }
	for i := 1; i < len(n.text); i++ {
		if rarity(i) > rarity(n.rare) {
			n.rare, n.second = i, n.rare
		} else if n.second == n.rare || rarity(i) > rarity(n.second) {
			n.second = i
		}
	}
	return n
}

// index returns the first position of the needle in data, or -1.
func (n *needle) index(data []byte) int {
	if !n.foldCase && (len(n.text) == 1 || n.text[0] >= utf8.RuneSelf) {
		// This skips from one first byte to the next with vector instructions.
		return bytes.Index(data, asBytes(n.text))
	}
	starts := len(data) - len(n.text) + 1
	if starts <= 0 {
		return -1
	}
	a, b := data[n.rare:][:starts], data[n.second:][:starts]
	for at := 0; at < starts; at++ {
		if at += skipToPair(a[at:], b[at:], n.text[n.rare], n.text[n.second]); at < starts && n.isAt(data[at:]) {
			return at
		}
	}
	return -1
}

// skipToPair returns a position before which a and b never hold x and y
// together, in either case. It tests eight positions in one step, and leaves
// the last few to the caller.
func skipToPair(a, b []byte, x, y byte) int {
	const ignored, highBits = eachByte * caseBit, eachByte * 0x80
	xs, ys := eachByte*uint64(x), eachByte*uint64(y)
	b = b[:len(a)]
	i := 0
	for ; i < len(a)-7; i += 8 {
		differ := ((binary.LittleEndian.Uint64(a[i:i+8]) ^ xs) | (binary.LittleEndian.Uint64(b[i:i+8]) ^ ys)) &^ ignored
		if zeros := (differ - eachByte) &^ differ & highBits; zeros != 0 {
			return i + bits.TrailingZeros64(zeros)/8
		}
	}
	return i
}

func (n *needle) isAt(data []byte) bool {
	for i, c := range data[:len(n.text)] {
		if n.foldCase && isLetter(c) {
			c |= caseBit
		}
		if c != n.text[i] {
			return false
		}
	}
	return true
}
