package session

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	chunkSize = 64 << 10
	// maxPumps bounds the pipes that are kept open only for the sake of their writers.
	maxPumps = 2048
	// discardPause keeps a job that writes without end from costing the server a processor.
	discardPause = 5 * time.Millisecond
)

var (
	chunks    = sync.Pool{New: func() any { return new([chunkSize]byte) }}
	openPumps atomic.Int32
)

// A pump empties a pipe until its last writer is gone, so that a job that outlives
// its command neither blocks nor dies of SIGPIPE.
type pump struct {
	file *os.File
	raw  syscall.RawConn
	done chan struct{}

	// mu is held from a read until the sink has its bytes.
	mu   sync.Mutex
	sink func([]byte) // nil discards
}

// openPipe returns one end of a new pipe for this process, and the other, which
// blocks as programs expect, for a command.
func openPipe(ownEnd int) (own *os.File, other int, err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, -1, err
	}
	_, _ = unix.FcntlInt(uintptr(ends[ownEnd]), unix.F_SETFL, unix.O_NONBLOCK) // it cannot fail on a pipe
	return os.NewFile(uintptr(ends[ownEnd]), "pipe"), ends[1-ownEnd], nil
}

// startPump returns the pipe's write end, which the caller closes.
func startPump(sink func([]byte)) (*pump, int, error) {
	file, end, err := openPipe(0)
	if err != nil {
		return nil, -1, err
	}
	raw, _ := file.SyscallConn() // it fails only for a nil file
	p := &pump{file: file, raw: raw, done: make(chan struct{}), sink: sink}
	openPumps.Add(1)
	go p.run()
	return p, end, nil
}

func (p *pump) run() {
	_ = p.raw.Read(func(fd uintptr) bool { // an error means that discard has closed the pipe
		for {
			p.mu.Lock()
			n, err := p.move(fd, chunkSize)
			discarding := p.sink == nil
			p.mu.Unlock()
			if n <= 0 {
				return !errors.Is(err, unix.EAGAIN)
			}
			if discarding {
				if openPumps.Load() > maxPumps {
					return true
				}
				time.Sleep(discardPause)
			}
		}
	})
	close(p.done)
	p.file.Close()
	openPumps.Add(-1)
}

// move reads once. Precondition: the mutex is held.
func (p *pump) move(fd uintptr, limit int) (int, error) {
	chunk := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(chunk)
	n, err := unix.Read(int(fd), chunk[:min(limit, chunkSize)])
	if n > 0 && p.sink != nil {
		p.sink(chunk[:n])
	}
	return n, err
}

// flush waits until the deadline for the pipe to end, and reports whether it did.
// Either way the sink has all that was written before the call.
func (p *pump) flush(deadline time.Time) (ended bool) {
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	select {
	case <-p.done:
		return true
	case <-timer.C:
	}
	ended = true
	_ = p.raw.Control(func(fd uintptr) { // an error means that the pipe has just ended
		p.mu.Lock()
		defer p.mu.Unlock()
		left, _ := unix.IoctlGetInt(int(fd), unix.TIOCINQ)
		for n := 1; left > 0 && n > 0; left -= n {
			n, _ = p.move(fd, left)
		}
		state := []unix.PollFd{{Fd: int32(fd)}}
		_, _ = unix.Poll(state, 0)
		ended = state[0].Revents&unix.POLLHUP != 0
	})
	return ended
}

// discard ends the calls to the sink.
func (p *pump) discard() {
	p.mu.Lock()
	p.sink = nil
	p.mu.Unlock()
	if openPumps.Load() > maxPumps {
		p.file.Close()
	}
}
