package terminal

import (
	"errors"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/redact"
	"supervisor/internal/sys"
)

const (
	// Output that comes within echoTime of a key is taken for its echo.
	echoTime = 250 * time.Millisecond
	// echoDelay is the wait for more before an echo shows that a filter holds. It is too short to notice.
	echoDelay = 15 * time.Millisecond
)

// Filter sends the output of the jail's terminal through a writer. It must come before Attach, and t may be nil.
// A redact.Holder is flushed after an echo, so that typing never looks stuck, and is told of any other pause.
func (t *Terminal) Filter(wrap func(io.Writer) io.WriteCloser) {
	if t != nil {
		t.filter = wrap(display{t})
	}
}

// display is the user's screen as the jail's output reaches it.
type display struct{ t *Terminal }

func (d display) Write(output []byte) (int, error) {
	d.t.showing <- struct{}{}
	d.t.screen.follow(output)
	_ = sys.WriteAll(d.t.output, output) // after a hang-up the command must still not block
	<-d.t.showing
	return len(output), nil
}

// relayOutput shows what comes from the jail's terminal until that closes. A display never fails, so neither does a filter.
func (t *Terminal) relayOutput(master int) {
	var to io.Writer = display{t}
	if t.filter != nil {
		to = t.filter
		defer t.filter.Close()
	}
	holder, _ := to.(redact.Holder)
	for buf := make([]byte, 32<<10); ; {
		n, err := unix.Read(master, buf)
		switch {
		case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EINTR):
			if holder != nil {
				t.flushIfIdle(holder, master)
			}
			t.relayIsIdle.Store(true)
			awaitOutput(master, -time.Millisecond)
			t.relayIsIdle.Store(false)
		case err != nil || n == 0:
			return
		default:
			_, _ = to.Write(buf[:n])
		}
	}
}

func (t *Terminal) flushIfIdle(holder redact.Holder, master int) {
	wait, flush := redact.PauseTime, holder.Pause
	if typed := t.lastKey.Load(); typed != nil && time.Since(*typed) < echoTime {
		wait, flush = echoDelay, holder.Flush
	}
	if !awaitOutput(master, wait) {
		_ = flush()
	}
}

// awaitOutput reports false if the time ran out. A negative one never does. The next read reports any fault.
func awaitOutput(master int, wait time.Duration) bool {
	for {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(master), Events: unix.POLLIN}}, int(wait.Milliseconds()))
		if !errors.Is(err, unix.EINTR) {
			return ready != 0
		}
	}
}

// noteKeys is told of what was typed. What follows Enter is a command's output, and no echo.
func (t *Terminal) noteKeys(keys []byte) {
	if n := len(keys); n > 0 && keys[n-1] != '\r' && keys[n-1] != '\n' {
		t.lastKey.Store(new(time.Now()))
	} else {
		t.lastKey.Store(nil)
	}
}

// CatchUp returns when what the jail has written is shown, or after a moment. A supervisor that
// is about to stop calls it, or the prompt that its command stopped at would show only after "fg".
func (t *Terminal) CatchUp() {
	const patience = 500 * time.Millisecond
	for start := time.Now(); (awaitOutput(t.master, 0) || !t.relayIsIdle.Load()) && time.Since(start) < patience; {
		time.Sleep(time.Millisecond)
	}
}
