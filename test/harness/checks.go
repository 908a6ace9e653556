package harness

import (
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	// patience only turns a hang into a failure.
	patience = time.Minute
	pause    = 20 * time.Millisecond
)

// Want checks that a text has each of some parts.
func Want(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in %.3000q", part, text)
		}
	}
}

// WantNo checks that a text has none of some parts.
func WantNo(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("want no %q in %.3000q", part, text)
		}
	}
}

// Eventually waits for something.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(pause) {
		if time.Now().After(deadline) {
			t.Fatal("never happened: " + what)
		}
	}
}

// Await is Want for a text that another process may still be writing. It returns the last that it has read.
func Await(t testing.TB, read func() string, parts ...string) string {
	t.Helper()
	text := read()
	lacks := func(part string) bool { return !strings.Contains(text, part) }
	for deadline := time.Now().Add(patience); slices.ContainsFunc(parts, lacks) && time.Now().Before(deadline); text = read() {
		time.Sleep(pause)
	}
	Want(t, text, parts...)
	return text
}
