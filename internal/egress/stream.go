package egress

import (
	"bufio"
	"context"
	"io"
	"net"
	"time"
)

const bufferSize = 32 << 10

// A stream is a connection with what has been read ahead from it.
type stream struct {
	net.Conn
	in *bufio.Reader
}

func newStream(conn net.Conn) *stream { return &stream{conn, bufio.NewReaderSize(conn, bufferSize)} }

func (s *stream) Read(p []byte) (int, error) { return s.in.Read(p) }

// CloseWrite tells the other side that nothing follows, by closing all if there is no other way.
func (s *stream) CloseWrite() error {
	if half, ok := s.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return s.Close()
}

func (s *stream) send(data []byte) bool {
	if len(data) == 0 {
		return true
	}
	_, err := s.Write(data)
	return err == nil
}

// readWithin limits the reads that follow, or with zero lifts the limit. Only a closed connection takes no deadline.
func (s *stream) readWithin(limit time.Duration) {
	var deadline time.Time
	if limit != 0 {
		deadline = time.Now().Add(limit)
	}
	_ = s.SetReadDeadline(deadline)
}

// interrupt ends a read that is waiting, and loses no data.
func (s *stream) interrupt() { s.readWithin(-1) }

// linger precedes a close. With unread data the close would be a reset, which can overtake the last answer.
func (s *stream) linger() {
	_ = s.CloseWrite()
	s.readWithin(lingerTime)
	_, _ = io.Copy(io.Discard, s)
}

// waiting returns all that has been read ahead, after one read if that is nothing. The caller discards what it uses.
func waiting(in *bufio.Reader) ([]byte, error) {
	if _, err := in.Peek(1); err != nil {
		return nil, err
	}
	return in.Peek(in.Buffered())
}

// CloseWith closes something when the context ends, or when the result is called.
func CloseWith(ctx context.Context, c io.Closer) func() {
	stop := context.AfterFunc(ctx, func() { c.Close() })
	return func() {
		stop()
		c.Close()
	}
}
