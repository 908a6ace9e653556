package swap

import (
	"bytes"
	"time"
)

// sniffTimeout is how long a client may pause in a first line that could still be HTTP,
// or wait for the greeting of a server that cannot be reached.
const sniffTimeout = 2 * time.Second

type protocol int

const (
	undecided protocol = iota
	speaksTLS
	speaksHTTP
	speaksOther
)

// sniff tells what a client speaks, and takes none of its bytes. The server may be nil.
func sniff(client, server *peer) protocol {
	var greeted <-chan struct{}
	var givenUp <-chan time.Time
	if server != nil {
		greeted = server.spoke
	} else {
		givenUp = time.After(sniffTimeout)
	}
	select {
	case <-client.spoke:
	case <-greeted:
		return speaksOther
	case <-givenUp:
		return speaksOther
	}
	_ = client.SetReadDeadline(time.Now().Add(sniffTimeout)) // it fails only once the connection is closed
	defer func() { _ = client.SetReadDeadline(time.Time{}) }()
	for {
		start := client.buffered()
		if found := classify(start); found != undecided {
			return found
		}
		if len(start) == lookahead {
			return speaksHTTP // with a very long URL
		}
		if _, err := client.in.Peek(len(start) + 1); err != nil {
			return speaksOther
		}
	}
}

// classify judges the first bytes of a stream. More bytes never change a decision.
func classify(start []byte) protocol {
	const handshakeRecord = "\x16\x03"
	switch {
	case bytes.HasPrefix(start, []byte(handshakeRecord)):
		return speaksTLS
	case bytes.HasPrefix([]byte(handshakeRecord), start):
		return undecided
	}
	line, _, whole := bytes.Cut(start, []byte("\n"))
	line = bytes.TrimSuffix(line, []byte("\r"))
	method, _, _ := bytes.Cut(line, []byte(" "))
	switch {
	case bytes.ContainsFunc(method, func(c rune) bool { return (c < 'A' || c > 'Z') && c != '-' && c != '_' }),
		bytes.ContainsFunc(line, func(c rune) bool { return c < ' ' }):
		return speaksOther
	case !whole:
		return undecided
	case bytes.HasSuffix(line, []byte(" HTTP/1.1")), bytes.HasSuffix(line, []byte(" HTTP/1.0")):
		return speaksHTTP
	}
	return speaksOther
}
