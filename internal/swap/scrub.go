package swap

import (
	"bytes"
	"io"
	"sync"
	"time"
)

const (
	// patience is how long the end of a live stream waits for what might complete a value.
	patience = 25 * time.Millisecond
	// telling is how many bytes of a value, beyond those that its placeholder shows, are too many to guess.
	telling = 8
)

// scrub overwrites each value in data with its placeholder, and reports whether there was one.
func scrub(data []byte, spellings []spelling) bool { return scrubBefore(data, len(data), spellings) }

// scrubBefore is scrub for the values that start before end. Of two that overlap, the earlier spelling wins.
func scrubBefore(data []byte, end int, spellings []spelling) (found bool) {
	for _, s := range spellings {
		for rest := data[:min(len(data), end+len(s.value)-1)]; ; {
			at := bytes.Index(rest, s.value)
			if at < 0 {
				break
			}
			rest, found = rest[at+copy(rest[at:], s.placeholder):], true
		}
	}
	return found
}

// scrubber scrubs a stream in which a value may be split between writes. Unlike a redactor, it keeps the length.
//
// It holds back any last word, not only one that starts a value. Otherwise a jail that has
// its guesses echoed could tell from the delay which one is right, a byte at a time.
type scrubber struct {
	out       io.Writer
	spellings []spelling
	longest   int
	inWord    [256]bool
	live      bool

	mu sync.Mutex
	// tail is the stream's last word, of which the first sent bytes have gone out.
	tail  []byte
	sent  int
	found bool
	timer *time.Timer
	err   error
}

// newScrubber returns a scrubber that must be closed or abandoned. The reader of a live
// stream may be waiting for the last word before it makes the server go on.
func newScrubber(out io.Writer, spellings []spelling, live bool) *scrubber {
	s := &scrubber{out: out, spellings: spellings, live: live}
	for _, c := range []byte("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=-_.%") {
		s.inWord[c] = true
	}
	for _, one := range spellings {
		s.longest = max(s.longest, len(one.value))
		for _, c := range one.value {
			s.inWord[c] = true
		}
	}
	return s
}

func (s *scrubber) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tail = append(s.tail, p...)
	word := len(s.tail)
	for word > 0 && len(s.tail)-word < s.longest-1 && s.inWord[s.tail[word-1]] {
		word--
	}
	s.send(word)
	s.tail, s.sent = s.tail[:copy(s.tail, s.tail[word:])], s.sent-word
	if s.err != nil {
		return 0, s.err
	}
	if s.live && s.sent < len(s.tail) {
		if s.timer == nil {
			s.timer = time.AfterFunc(patience, s.relent)
		}
		s.timer.Reset(patience)
	}
	return len(p), nil
}

func (s *scrubber) send(end int) {
	s.found = scrubBefore(s.tail, end, s.spellings) || s.found
	if end > s.sent && s.err == nil {
		_, s.err = s.out.Write(s.tail[s.sent:end])
	}
	s.sent = max(s.sent, end)
}

// relent sends the last word of a stream that has fallen silent. If it began a value
// after all, the rest is still replaced.
func (s *scrubber) relent() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.send(s.beforeTellingEnd())
}

// beforeTellingEnd returns the length of the tail without an end that can only be the start of a value.
func (s *scrubber) beforeTellingEnd() int {
	end := len(s.tail)
	for _, one := range s.spellings {
		shown := 0
		for shown < len(one.value) && one.value[shown] == one.placeholder[shown] {
			shown++
		}
		for at := max(0, len(s.tail)-len(one.value)+1); at < end && len(s.tail)-at >= shown+telling; at++ {
			if bytes.HasPrefix(one.value, s.tail[at:]) {
				end = at
			}
		}
	}
	return end
}

// Close sends what is left of a stream that is complete.
func (s *scrubber) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.send(len(s.tail))
	return s.err
}

// abandon makes sure that nothing more is sent.
func (s *scrubber) abandon() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = io.ErrClosedPipe
	if s.timer != nil {
		s.timer.Stop()
	}
}

// copyScrubbed copies a stream to its end.
func copyScrubbed(out io.Writer, in io.Reader, spellings []spelling, live bool) error {
	s := newScrubber(out, spellings, live)
	defer s.abandon()
	if err := copyStream(s, in); err != nil {
		return err
	}
	return s.Close()
}
