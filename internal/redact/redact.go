// Package redact replaces known values in text and in streams, also in their common encodings.
// It catches accidents only: a program that holds a value can print it in a form that is not known here.
package redact

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"supervisor/internal/secrets"
)

// MinLength is the length in bytes, without white space at the ends, below which a value is not redacted.
// A shorter one turns up in ordinary output, where its replacement would ruin the text and give the value away.
const MinLength = 8

// Pair is a value and the text that replaces it.
type Pair struct {
	Value secrets.Value
	With  string
}

// Redactor replaces values. It is safe for concurrent use, and a nil one replaces nothing.
type Redactor struct{ known *atomic.Pointer[automata] }

type automata struct {
	pairs         []Pair
	plain, base64 *automaton
}

// Covers reports whether a value is long enough to be redacted.
func Covers(value secrets.Value) bool { return len(strings.TrimSpace(value.Reveal())) >= MinLength }

// New returns a redactor for the pairs, or nil if it would cover none. Of two pairs with one value the first counts.
func New(pairs []Pair) *Redactor {
	first := compilePairs(pairs)
	if first == nil {
		return nil
	}
	r := &Redactor{new(atomic.Pointer[automata])}
	r.known.Store(first)
	return r
}

// Add has one more value replaced, in texts and in the writers that are made from now on.
//
// Precondition: r is not nil.
func (r *Redactor) Add(pair Pair) {
	for {
		before := r.known.Load()
		if slices.ContainsFunc(before.pairs, func(p Pair) bool { return p.Value.Reveal() == pair.Value.Reveal() }) ||
			r.known.CompareAndSwap(before, compilePairs(append(slices.Clip(before.pairs), pair))) {
			return
		}
	}
}

func compilePairs(pairs []Pair) *automata {
	var plain, base64 []form
	for _, pair := range pairs {
		if !Covers(pair.Value) {
			continue
		}
		value := strings.TrimSpace(pair.Value.Reveal())
		for _, text := range distinct(plainForms(value)) {
			plain = append(plain, form{text, pair.With})
		}
		for _, text := range distinct(base64Forms(value)) {
			base64 = append(base64, form{text, pair.With})
		}
	}
	if plain == nil {
		return nil
	}
	return &automata{pairs, compile(plain, false), compile(base64, true)}
}

// Format implements fmt.Formatter, so that no verb prints the values.
func (Redactor) Format(f fmt.State, _ rune) { fmt.Fprint(f, "[redactor]") }

// String returns text with each value replaced.
func (r *Redactor) String(text string) string {
	if r == nil || len(text) < MinLength {
		return text
	}
	s := r.newStream()
	s.text = []byte(text)
	if s.scan(); s.next() == nil {
		return text
	}
	return string(s.settle(len(text)))
}

// ReplacementIn returns a text that stands for a value, if text holds one.
func (r *Redactor) ReplacementIn(text string) (replacement string, found bool) {
	if r == nil {
		return "", false
	}
	for _, f := range r.known.Load().plain.forms {
		if f.with != replacement && strings.Contains(text, f.with) {
			return f.with, true
		}
		replacement = f.with // a value's forms are adjacent
	}
	return "", false
}

// Writer returns a writer that passes its input on to w with each value replaced, however the input is split.
// It holds back only an end that can still become a value. It is not safe for concurrent use.
//
// Close passes on what is held, and leaves w open. Unless r is nil, the writer is a Holder.
func (r *Redactor) Writer(w io.Writer) io.WriteCloser {
	if r == nil {
		return unchanged{w}
	}
	return &writer{to: w, stream: r.newStream()}
}

// Holder is a writer that can pass on what it holds in mid-stream. If those bytes turn out to begin a value,
// the rest of it is still replaced.
type Holder interface {
	io.WriteCloser
	// Flush passes on all that is held.
	Flush() error
	// Pause is for when no input has come for PauseTime. It passes on what is held if that gives away no more than
	// the first three bytes of a value, so that a prompt or a message that ends in those by chance is whole.
	Pause() error
}

// PauseTime is the wait for more input before Holder.Pause.
const PauseTime = 100 * time.Millisecond

const harmlessPrefix = 3

type unchanged struct{ io.Writer }

func (unchanged) Close() error { return nil }

type writer struct {
	to     io.Writer
	stream stream
	err    error // the first of to's, after which nothing is written
}

func (w *writer) Write(p []byte) (int, error) {
	if w.err == nil {
		w.stream.add(p)
		w.pass(w.stream.settled())
	}
	if w.err != nil {
		return 0, w.err
	}
	return len(p), nil
}

func (w *writer) Flush() error {
	if w.err == nil {
		w.pass(w.stream.end())
	}
	return w.err
}

func (w *writer) Pause() error {
	if w.stream.end()-w.stream.settled() > harmlessPrefix {
		return w.err
	}
	return w.Flush()
}

func (w *writer) Close() error { return w.Flush() }

func (w *writer) pass(limit int) {
	if out := w.stream.settle(limit); len(out) > 0 {
		_, w.err = w.to.Write(out)
	}
}
