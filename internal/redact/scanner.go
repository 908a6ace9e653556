package redact

// wrapWidth is the shortest line that is taken for wrapped base64. Encoders wrap at 60, 64 or 76.
// If any line could be one, each line that ends in the first letter of a form would be held back.
const wrapWidth = 60

// lookBehind is how many earlier bytes isWrap needs.
const lookBehind = wrapWidth + len("\r")

// A match is a stretch of the stream that holds a form.
type match struct {
	start, end int
	with       string
}

// A scanner runs one automaton over one stream, and gives it each byte at most once.
type scanner struct {
	*automaton
	state int32
	// position is the offset of the next byte.
	position int
	// fed ends with the offsets of the bytes that led to state. A wrap lies between some of them.
	fed []int
	// found holds the matches that are not yet output, in order. None contains another.
	found []match
}

// scan takes in the new end of text, which starts at the offset base.
func (s *scanner) scan(text []byte, base int) {
	for i, suspect := s.position-base, -1; i < len(text); i++ {
		if s.state == root && i > suspect {
			if i, suspect = s.sieve.skip(text, i); i == len(text) {
				break
			}
		}
		c := text[i]
		if c <= '\r' && s.wraps && s.state != root && isWrap(text, i) {
			continue
		}
		if s.state = s.step(s.state, c); s.state == root {
			continue
		}
		n := &s.nodes[s.state]
		if depth := int(n.depth); len(s.fed) == cap(s.fed) && len(s.fed) >= 4*depth {
			s.fed = s.fed[:copy(s.fed, s.fed[len(s.fed)-depth:])]
		}
		s.fed = append(s.fed, base+i)
		if n.form != 0 {
			f := &s.forms[n.form-1]
			s.record(match{start: s.fed[len(s.fed)-len(f.text)], end: base + i + 1, with: f.with})
		}
	}
	s.position = base + len(text)
}

func (s *scanner) record(m match) {
	for len(s.found) > 0 && s.found[len(s.found)-1].start >= m.start {
		s.found = s.found[:len(s.found)-1]
	}
	s.found = append(s.found, m)
}

// settled returns the offset before which no further match can start.
func (s *scanner) settled() int {
	if open := int(s.nodes[s.state].open); open > 0 {
		return s.fed[len(s.fed)-open]
	}
	return s.position
}

// isWrap reports whether text[i] belongs to the ending of a full line of base64.
func isWrap(text []byte, i int) bool {
	if text[i] != '\n' && text[i] != '\r' {
		return false
	}
	if text[i] == '\n' && i > 0 && text[i-1] == '\r' {
		i--
	}
	for back := 1; back <= wrapWidth; back++ {
		if back > i || !isBase64(text[i-back]) {
			return false
		}
	}
	return true
}

func isBase64(c byte) bool {
	return isAlphanumeric(c) || c == '+' || c == '/' || c == '-' || c == '_' || c == '='
}
