package redact

import (
	"strings"
	"testing"
)

func TestACutShowsAtMostThreeBytesOfAValue(t *testing.T) {
	r := redactorOf(token)
	shown := func(part string) string {
		if len(part) > harmlessPrefix {
			return "[0]"
		}
		return part
	}
	for from := range len(token) {
		if got := r.Piece(token[from:]+" b", Cuts{Start: true}); got != shown(token[from:])+" b" {
			t.Errorf("from %d: %q", from, got)
		}
		if got := r.Piece("a "+token[:from], Cuts{End: true}); got != "a "+shown(token[:from]) {
			t.Errorf("up to %d: %q", from, got)
		}
		for to := from; to <= len(token); to++ {
			if got := r.Piece(token[from:to], Cuts{Start: true, End: true}); got != shown(token[from:to]) {
				t.Errorf("%d to %d: %q", from, to, got)
			}
		}
	}
	if parts := token[9:] + " " + token[:9]; r.Piece(parts, Cuts{}) != parts || r.Piece(parts, Cuts{Start: true, End: true}) != "[0] [0]" {
		t.Error("only a cut makes a part count")
	}
}

func TestAValueInAHostsNameIsFound(t *testing.T) {
	if got := redactorOf(token).String(strings.ToLower(token) + ".invalid"); got != "[0].invalid" {
		t.Error(got)
	}
}
