package egress

import (
	"errors"
	"io"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

// Go holds a pipe of 1 MiB for as long as it splices, and once a user's pipes add up to 64 MiB the kernel gives all of
// that user's programs tiny ones. So only a few flows splice at a time, each while it is busy, and the rest copy.
const (
	maxSplices = 8
	spliceTurn = time.Second
)

var splices atomic.Int32

// join carries bytes both ways until both ways have ended. first, unless nil, is shown the client's first bytes.
func join(client, server *stream, first func([]byte)) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		carry(client, server)
	}()
	if first != nil {
		if sent, err := waiting(client.in); err == nil {
			first(sent)
		}
	}
	carry(server, client)
	<-done
}

// carry is one way of a tunnel. Even after an error it only passes the end on, since the other way may still hold
// the answer of a server that has stopped reading.
func carry(to, from *stream) {
	defer func() { _ = to.CloseWrite() }()
	for {
		data, err := waiting(from.in)
		if err != nil || !to.send(data) {
			return
		}
		_, _ = from.in.Discard(len(data))
		if len(data) == bufferSize && isSocket(to) && isSocket(from) && splice(to, from) {
			return
		}
	}
}

func isSocket(s *stream) bool {
	_, ok := s.Conn.(syscall.Conn)
	return ok
}

// splice moves bytes within the kernel for one turn, if one is free. The deadline strikes only while the pipe is empty.
func splice(to, from *stream) (ended bool) {
	defer splices.Add(-1)
	if splices.Add(1) > maxSplices {
		return false
	}
	from.readWithin(spliceTurn)
	defer from.readWithin(0)
	_, err := io.Copy(to.Conn, from.Conn)
	return !errors.Is(err, os.ErrDeadlineExceeded)
}
