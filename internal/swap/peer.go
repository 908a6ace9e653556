package swap

import (
	"bufio"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

const (
	// lookahead is the longest start of a stream that can be examined without taking it.
	lookahead = 16 << 10
	// lingering is how long a client may go on sending after its last answer.
	lingering = time.Second
	unlimited = -1
)

var errHeadTooLong = errors.New("the headers are too long")

// peer is one side of a relay, whose first bytes can be awaited and examined.
type peer struct {
	net.Conn
	// spoke is closed once there is a first byte or an error. Only then may in be used.
	spoke chan struct{}
	in    *bufio.Reader
	// allowance is how much more may be read, while a head is being parsed.
	allowance int
}

func newPeer(conn net.Conn) *peer {
	p := &peer{Conn: conn, spoke: make(chan struct{}), allowance: unlimited}
	p.in = bufio.NewReaderSize(readerFunc(p.fill), lookahead)
	go func() {
		defer close(p.spoke)
		_, _ = p.in.Peek(1) // the next read meets the end again
	}()
	return p
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(data []byte) (int, error) { return f(data) }

func (p *peer) fill(data []byte) (int, error) {
	switch p.allowance {
	case unlimited:
		return p.Conn.Read(data)
	case 0:
		return 0, errHeadTooLong
	}
	n, err := p.Conn.Read(data[:min(len(data), p.allowance)])
	p.allowance -= n
	return n, err
}

func (p *peer) reader() *bufio.Reader {
	<-p.spoke
	return p.in
}

func (p *peer) Read(data []byte) (int, error) { return p.reader().Read(data) }

// buffered returns what has arrived and was not taken yet.
func (p *peer) buffered() []byte {
	data, _ := p.reader().Peek(p.in.Buffered()) // cannot fail
	return data
}

// readHead runs a parser that may take at most limit bytes.
func readHead[T any](p *peer, limit int, parse func(*bufio.Reader) (T, error)) (T, error) {
	p.allowance = limit - p.reader().Buffered()
	head, err := parse(p.in)
	if err != nil && p.allowance == 0 {
		err = errHeadTooLong
	}
	p.allowance = unlimited
	return head, err
}

// CloseWrite tells the other end that nothing more will come.
func (p *peer) CloseWrite() error {
	if half, ok := p.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return p.Close()
}

// leave ends our side, and gives drain a moment to discard what a client still sends.
// Closing with bytes unread would reset the connection, and could destroy the last answer.
func (p *peer) leave(drain func()) {
	_ = p.CloseWrite() // it may be closed already
	defer time.AfterFunc(lingering, func() { _ = p.Close() }).Stop()
	drain()
}

func (p *peer) discard() { _ = copyStream(io.Discard, p) }

// tunnel carries bytes both ways unchanged, until both sides have ended or one fails.
func tunnel(client, server *peer) {
	var both sync.WaitGroup
	both.Go(func() { pour(server, client) })
	pour(client, server)
	both.Wait()
}

func pour(to, from *peer) {
	if copyStream(to, from) != nil || to.CloseWrite() != nil {
		_, _ = to.Close(), from.Close()
	}
}

const copyBytes = 64 << 10

var copyBuffers = sync.Pool{New: func() any { return new([copyBytes]byte) }}

// copyStream writes each piece as soon as it is read.
func copyStream(out io.Writer, in io.Reader) error {
	buffer := copyBuffers.Get().(*[copyBytes]byte)
	defer copyBuffers.Put(buffer)
	_, err := io.CopyBuffer(struct{ io.Writer }{out}, struct{ io.Reader }{in}, buffer[:])
	return err
}
