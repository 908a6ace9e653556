package redact

// A stream turns the matches of both scanners into output. Every byte of every match goes, also where matches overlap.
// All offsets count from the start of the stream.
type stream struct {
	scanners [2]scanner
	// text is the stream from base on: what is held, and enough before it to tell a wrapped line.
	text []byte
	base int
	// done is the offset up to which output has been made, and last the latest match in that.
	done int
	last match
	out  []byte
}

func (r *Redactor) newStream() stream {
	known := r.known.Load()
	return stream{scanners: [2]scanner{{automaton: known.plain}, {automaton: known.base64}}}
}

func (s *stream) end() int { return s.base + len(s.text) }

func (s *stream) add(p []byte) {
	// No more is moved than is dropped, which keeps small writes linear while a long prefix is held.
	if spent := s.done - s.base - lookBehind; spent > len(s.text)/2 {
		s.text, s.base = s.text[:copy(s.text, s.text[spent:])], s.base+spent
	}
	s.text = append(s.text, p...)
	s.scan()
}

func (s *stream) scan() {
	for i := range s.scanners {
		s.scanners[i].scan(s.text, s.base)
	}
}

// settled returns the offset before which no further match can start.
func (s *stream) settled() int { return min(s.scanners[0].settled(), s.scanners[1].settled()) }

// next returns the scanner whose first match starts earliest, or else is longer. It is nil if neither has one.
func (s *stream) next() *scanner {
	a, b := &s.scanners[0], &s.scanners[1]
	switch {
	case len(a.found) == 0 && len(b.found) == 0:
		return nil
	case len(a.found) == 0:
		return b
	case len(b.found) == 0:
		return a
	}
	if x, y := a.found[0], b.found[0]; y.start < x.start || y.start == x.start && y.end > x.end {
		return b
	}
	return a
}

// settle returns the output for what starts before limit. It is valid until the next call.
func (s *stream) settle(limit int) []byte {
	s.out = s.out[:0]
	for from := s.next(); from != nil && from.found[0].start < limit; from = s.next() {
		m := from.found[0]
		if from.found = from.found[1:]; m.end <= s.done {
			continue
		}
		if s.copyUpTo(m.start); m.start >= s.last.end || m.with != s.last.with {
			s.out = append(s.out, m.with...)
		}
		s.done, s.last = m.end, m
	}
	s.copyUpTo(limit)
	return s.out
}

func (s *stream) copyUpTo(offset int) {
	if offset > s.done {
		s.out, s.done = append(s.out, s.text[s.done-s.base:offset-s.base]...), offset
	}
}
