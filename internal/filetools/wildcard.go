package filetools

import "strings"

// matchWildcards reports whether a pattern of the given length matches a whole
// text of the given length. A star matches any run of elements, and any other
// part matches one. Only the latest star is ever retried, which suffices and
// keeps a hostile pattern from taking exponential time.
func matchWildcards(parts, elements int, isStar func(part int) bool, matches func(part, element int) bool) bool {
	p, e := 0, 0
	retryPart, retryElement := -1, 0
	for e < elements {
		switch {
		case p < parts && isStar(p):
			p++
			retryPart, retryElement = p, e
		case p < parts && matches(p, e):
			p, e = p+1, e+1
		case retryPart >= 0:
			retryElement++
			p, e = retryPart, retryElement
		default:
			return false
		}
	}
	for p < parts && isStar(p) {
		p++
	}
	return p == parts
}

// byteSet is a set of byte values.
type byteSet [4]uint64

func (s *byteSet) has(c byte) bool { return s[c/64]>>(c%64)&1 != 0 }

func (s *byteSet) add(low, high byte) {
	for c := int(low); c <= int(high); c++ {
		s[c/64] |= 1 << (c % 64)
	}
}

func (s *byteSet) invert() {
	for i := range s {
		s[i] = ^s[i]
	}
}

// parseBracket reads what follows a "[" as git does, and returns the rest of
// the pattern. It fails on an unclosed bracket or an unknown class.
func parseBracket(pattern string) (set *byteSet, rest string, ok bool) {
	set = new(byteSet)
	negated := strings.HasPrefix(pattern, "!") || strings.HasPrefix(pattern, "^")
	if negated {
		pattern = pattern[1:]
	}
	low := -1 // the byte that a range may start from
	for first := true; first || !strings.HasPrefix(pattern, "]"); first = false {
		if name, after, isClass := cutClass(pattern); isClass {
			ranges := classRanges(name)
			if ranges == "" {
				return nil, "", false
			}
			for ; ranges != ""; ranges = ranges[2:] {
				set.add(ranges[0], ranges[1])
			}
			pattern, low = after, -1
			continue
		}
		isRange := low >= 0 && len(pattern) > 1 && pattern[0] == '-' && pattern[1] != ']'
		if isRange {
			pattern = pattern[1:]
		}
		var c byte
		if c, pattern, ok = cutByte(pattern); !ok {
			return nil, "", false
		}
		if isRange {
			set.add(byte(low), c)
			low = -1
		} else {
			set.add(c, c)
			low = int(c)
		}
	}
	if negated {
		set.invert()
	}
	return set, pattern[1:], true
}

// cutByte takes one byte, possibly escaped, from the start of pattern.
func cutByte(pattern string) (c byte, rest string, ok bool) {
	if pattern = strings.TrimPrefix(pattern, `\`); pattern == "" {
		return 0, "", false
	}
	return pattern[0], pattern[1:], true
}

// cutClass takes a leading "[:name:]" from pattern.
func cutClass(pattern string) (name, rest string, ok bool) {
	if pattern, ok = strings.CutPrefix(pattern, "[:"); !ok {
		return "", "", false
	}
	name, rest, closed := strings.Cut(pattern, "]")
	name, ok = strings.CutSuffix(name, ":")
	return name, rest, ok && closed
}

// classRanges gives a POSIX class as pairs of first and last bytes.
func classRanges(name string) string {
	switch name {
	case "alnum":
		return "09AZaz"
	case "alpha":
		return "AZaz"
	case "blank":
		return "\t\t  "
	case "cntrl":
		return "\x00\x1f\x7f\x7f"
	case "digit":
		return "09"
	case "graph":
		return "!~"
	case "lower":
		return "az"
	case "print":
		return " ~"
	case "punct":
		return "!/:@[`{~"
	case "space":
		return "\t\n\r\r  "
	case "upper":
		return "AZ"
	case "xdigit":
		return "09AFaf"
	}
	return ""
}
