package mcpproxy

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"
	"time"
)

const (
	// maxUnread bounds the messages that wait for a server to read them.
	maxUnread = 256
	// exitWait is how long a server that has closed its output gets to exit and say why.
	exitWait = 2 * time.Second
)

var errDeaf = errors.New("it has stopped reading its input")

// pipes is the transport to a process. Only its own goroutines wait for that process.
type pipes struct {
	link    *link
	process Process
	unread  chan []byte
	exited  chan struct{}
	exit    error
}

func newPipes(l *link, process Process) *pipes {
	return &pipes{link: l, process: process, unread: make(chan []byte, maxUnread), exited: make(chan struct{})}
}

func (p *pipes) start() {
	go func() {
		p.exit = p.process.Wait()
		close(p.exited)
	}()
	go p.read()
	go p.write()
}

func (p *pipes) read() {
	for in := bufio.NewReaderSize(p.process, 64<<10); p.link.ctx.Err() == nil; {
		line, err := readLine(in)
		if len(line) > 0 {
			p.link.receive(line, nil)
		}
		if errors.Is(err, errTooLarge) {
			p.link.fail(err)
		} else if err != nil {
			p.ended(errors.New("it has closed its output"))
		}
	}
}

// readLine returns the next line with its ending, in memory of its own.
func readLine(in *bufio.Reader) ([]byte, error) {
	var parts [][]byte // joined once, since growing one slice would copy a long line several times
	for size := 0; ; {
		part, err := in.ReadSlice('\n')
		switch size += len(part); {
		case size > maxMessage:
			return nil, errTooLarge
		case errors.Is(err, bufio.ErrBufferFull):
			parts = append(parts, slices.Clone(part))
		case err != nil && !errors.Is(err, io.EOF):
			return nil, err
		default:
			return slices.Concat(append(parts, part)...), err
		}
	}
}

func (p *pipes) write() {
	for {
		select {
		case line := <-p.unread:
			if _, err := p.process.Write(line); err != nil {
				p.ended(errDeaf)
				return
			}
		case <-p.link.ctx.Done():
			return
		}
	}
}

// ended prefers the process's own account.
func (p *pipes) ended(otherwise error) {
	select {
	case <-p.exited:
		p.link.fail(p.exit)
	case <-time.After(exitWait):
		p.link.fail(otherwise)
	case <-p.link.ctx.Done():
	}
}

func (p *pipes) request(_ context.Context, _ *call, line []byte) { p.tell(line) }

func (p *pipes) tell(line []byte) {
	select {
	case p.unread <- line:
		return
	default:
	}
	select { // a burst may outrun the writer for a moment
	case p.unread <- line:
	case <-p.link.ctx.Done():
	case <-time.After(exitWait):
		p.link.fail(errDeaf)
	}
}

func (p *pipes) close() error {
	_ = p.process.Close() // Wait has what matters
	<-p.exited
	return p.exit
}
