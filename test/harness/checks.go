package harness

import (
	"net"
	"strings"
	"testing"
	"time"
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

// Eventually waits for something. Its minute only turns a hang into a failure.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened: " + what)
		}
	}
}

// FreePort returns a port of the loopback that nothing used a moment ago.
func FreePort(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }() // nothing was sent
	return listener.Addr().(*net.TCPAddr).Port
}
