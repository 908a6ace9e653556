package filetools

import (
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// maxNeedles bounds the passes that a prefilter makes over a file.
const maxNeedles = 32

// prefilter finds the lines that are worth giving to the regexp package, which
// is about a hundred times slower. An empty one lets every line through.
//
// Invariant: every match contains one of the needles. Checked by
// TestGrepAgreesWithRegexp.
type prefilter struct {
	needles []needle
	// strength is the length of the shortest needle that is likely to occur.
	strength int
}

// prefilterFor derives the most selective prefilter that it can from re.
func prefilterFor(re *syntax.Regexp) prefilter {
	var best prefilter
	switch re.Op {
	case syntax.OpLiteral:
		return literalPrefilter(re.Rune, re.Flags&syntax.FoldCase != 0)
	case syntax.OpCapture, syntax.OpPlus, syntax.OpRepeat, syntax.OpConcat:
		if re.Op == syntax.OpRepeat && re.Min == 0 {
			break
		}
		for _, sub := range re.Sub {
			best.consider(prefilterFor(sub))
		}
	case syntax.OpAlternate:
		best.strength = maxNeedleBytes
		for _, sub := range re.Sub {
			p := prefilterFor(sub)
			best.include(p.needles...)
			best.strength = min(best.strength, p.strength)
			if len(p.needles) == 0 || len(best.needles) > maxNeedles {
				return prefilter{}
			}
		}
	}
	return best
}

// literalPrefilter picks the best run of a literal that can be compared as bytes.
func literalPrefilter(literal []rune, foldCase bool) prefilter {
	var best prefilter
	start := 0
	for i := 0; i <= len(literal); i++ {
		// U+FFFD also matches any byte that is not UTF-8.
		if i < len(literal) && literal[i] != utf8.RuneError {
			r := literal[i]
			if !foldCase || r < utf8.RuneSelf || unicode.SimpleFold(r) == r {
				continue
			}
			spellings := prefilter{strength: 1}
			spellings.include(newNeedle(string(r), false))
			spellings.include(otherCases(r)...)
			best.consider(spellings)
		}
		if start < i {
			best.consider(runPrefilter(literal[start:i], foldCase))
		}
		start = i + 1
	}
	return best
}

// runPrefilter takes a run in which only ASCII letters have another case.
func runPrefilter(run []rune, foldCase bool) prefilter {
	text := []byte(string(run))
	p := prefilter{strength: min(len(text), maxNeedleBytes)}
	for i, c := range text {
		if foldCase && isLetter(c) {
			text[i] |= caseBit
			// The Kelvin sign and the long s are cases of k and s.
			p.include(slices.DeleteFunc(otherCases(rune(c)), func(n needle) bool { return len(n.text) == 1 })...)
		}
	}
	p.include(newNeedle(string(text), foldCase))
	return p
}

func otherCases(r rune) []needle {
	var needles []needle
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		needles = append(needles, newNeedle(string(other), false))
	}
	return needles
}

func (p *prefilter) include(needles ...needle) {
	for _, n := range needles {
		if !slices.Contains(p.needles, n) {
			p.needles = append(p.needles, n)
		}
	}
}

func (p *prefilter) consider(other prefilter) {
	if other.strength > p.strength {
		*p = other
	}
}

// candidates steps through the places in one chunk that hold a needle. It
// remembers where each occurs next, so no needle passes over a byte twice.
type candidates struct {
	needles []needle
	data    []byte
	beyond  [maxNeedles]int32 // one more than that position; zero at first
}

// next returns the first candidate at or after from, or len(c.data).
func (c *candidates) next(from int) int {
	if len(c.needles) == 0 {
		return from
	}
	first := len(c.data)
	for i := range c.needles {
		at := int(c.beyond[i]) - 1
		if at < from {
			at = len(c.data)
			if found := c.needles[i].index(c.data[from:]); found >= 0 {
				at = from + found
			}
			c.beyond[i] = int32(at + 1)
		}
		first = min(first, at)
	}
	return first
}
