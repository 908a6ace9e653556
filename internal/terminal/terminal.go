// Package terminal joins the user's terminal to the one inside a jail.
//
// The jail never holds the user's terminal: it could read what is typed after it
// ends, or push input into it. Bytes are relayed instead.
package terminal

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/wire"
	"supervisor/internal/sys"
)

// Terminal is the user's terminal. Its methods are safe for concurrent use.
type Terminal struct {
	streams                      []int
	input, output                int
	master                       int
	drained                      chan struct{}
	suspendTyped, interruptTyped atomic.Bool
	relayIsIdle                  atomic.Bool
	lastKey                      atomic.Pointer[time.Time] // nil after Enter
	filter                       io.WriteCloser            // nil without one

	// showing is held to write the jail's output, and by a question. It guards screen.
	showing chan struct{}
	screen  screen

	mu       sync.Mutex
	keyboard *keyboard // nil while the terminal is the shell's or a question's
	question *question // nil while none is on the screen
	closed   bool

	// asking is held from a question's start to its end.
	asking chan struct{}
	said   backlog
}

// A keyboard is the state of holding the terminal in raw mode and reading from it.
type keyboard struct {
	saved *unix.Termios
	stop  int // an eventfd
	done  chan struct{}
}

// Find returns the terminal behind the standard streams, or nil if there is none.
func Find() *Terminal {
	t := &Terminal{master: -1, showing: make(chan struct{}, 1), asking: make(chan struct{}, 1)}
	for stream := range 3 {
		if _, err := unix.IoctlGetTermios(stream, unix.TCGETS); err == nil {
			t.streams = append(t.streams, stream)
		}
	}
	if t.streams == nil {
		return nil
	}
	// A shell opens its terminal for both directions, so any of the streams serves.
	t.input, t.output = t.streams[0], t.streams[len(t.streams)-1]
	if t.Has(unix.Stdout) {
		t.output = unix.Stdout
	}
	t.output = forWriting(t.output)
	return t
}

// forWriting opens our own terminal again if a stream only reads it, as after "< /dev/tty".
// A prompt would be lost otherwise. Any other terminal keeps the direction that it was given in.
func forWriting(stream int) int {
	flags, _ := unix.FcntlInt(uintptr(stream), unix.F_GETFL, 0) // it is open
	if _, err := unix.IoctlGetUint32(stream, unix.TIOCGPGRP); err == nil && flags&unix.O_ACCMODE == unix.O_RDONLY {
		if fd, err := unix.Open("/dev/tty", unix.O_WRONLY|unix.O_CLOEXEC, 0); err == nil {
			return fd
		}
	}
	return stream
}

// Has reports whether a standard stream is on the terminal. A nil terminal has none.
func (t *Terminal) Has(stream int) bool { return t != nil && slices.Contains(t.streams, stream) }

// IsForeground reports whether the shell lets this process use the terminal.
func (t *Terminal) IsForeground() bool {
	group, err := unix.IoctlGetUint32(t.input, unix.TIOCGPGRP)
	return err != nil || int(group) == unix.Getpgrp()
}

// IsInteractive reports whether the command should have the keyboard from its start.
// In a pipeline another program may want it, so the command gets it when it asks.
func (t *Terminal) IsInteractive() bool {
	return t.Has(unix.Stdin) && !isPipe(unix.Stdout) && t.IsForeground()
}

// IsWholeJob reports whether this process leads its process group and is in no pipeline.
func IsWholeJob() bool {
	return unix.Getpgrp() == unix.Getpid() && !isPipe(unix.Stdout) && !isPipe(unix.Stderr)
}

func isPipe(fd int) bool {
	var st unix.Stat_t
	return unix.Fstat(fd, &st) == nil && (st.Mode&unix.S_IFMT == unix.S_IFIFO || st.Mode&unix.S_IFMT == unix.S_IFSOCK)
}

// Describe returns the terminal that the jail should have.
func (t *Terminal) Describe(foreground bool) (*wire.Terminal, error) {
	modes, err := unix.IoctlGetTermios(t.input, unix.TCGETS)
	if err != nil {
		return nil, err
	}
	if !t.IsForeground() {
		// These are the modes of the shell's line editor, not those that it gives a job.
		modes.Iflag |= unix.ICRNL
		modes.Lflag |= unix.ICANON | unix.ECHO | unix.ISIG
	}
	size, err := unix.IoctlGetWinsize(t.input, unix.TIOCGWINSZ)
	if err != nil {
		return nil, err
	}
	return &wire.Terminal{Streams: t.streams, Foreground: foreground, Modes: sys.BytesOf(modes), Size: *size}, nil
}

// Attach starts showing the output of the jail's terminal. With take, it takes the keyboard
// first, so that a key pressed in answer to that output goes to the jail.
func (t *Terminal) Attach(master int, take bool) error {
	t.mu.Lock() // a question may have come first
	t.master, t.drained = master, make(chan struct{})
	t.mu.Unlock()
	err := unix.SetNonblock(master, true)
	if err == nil && take {
		err = t.Take()
	}
	go func() {
		defer close(t.drained)
		t.relayOutput(master)
	}()
	return err
}

// Resize gives the jail's terminal the size of the user's.
func (t *Terminal) Resize() {
	if size, err := unix.IoctlGetWinsize(t.input, unix.TIOCGWINSZ); err == nil {
		_ = unix.IoctlSetWinsize(t.master, unix.TIOCSWINSZ, size) // the jail may have ended
	}
}

// Take puts the terminal in raw mode and sends the jail what is typed: at once, or when the question ends.
func (t *Terminal) Take() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.question != nil {
		t.question.take = true
		return nil
	}
	return t.take()
}

func (t *Terminal) take() error {
	if t.keyboard != nil {
		return nil
	}
	saved, err := unix.IoctlGetTermios(t.input, unix.TCGETS)
	if err != nil {
		return err
	}
	raw := *saved
	raw.Iflag &^= unix.IGNBRK | unix.BRKINT | unix.PARMRK | unix.ISTRIP | unix.INLCR | unix.IGNCR | unix.ICRNL | unix.IXON
	raw.Lflag &^= unix.ECHO | unix.ECHONL | unix.ICANON | unix.ISIG | unix.IEXTEN
	raw.Cc[unix.VMIN], raw.Cc[unix.VTIME] = 1, 0
	if !isPipe(unix.Stdout) { // else the next program of the pipeline writes here too
		raw.Oflag &^= unix.OPOST
	}
	k := &keyboard{saved: saved, done: make(chan struct{})}
	if k.stop, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err != nil {
		return err
	}
	ahead := t.typedAhead(saved)
	if err := unix.IoctlSetTermios(t.input, unix.TCSETSW, &raw); err != nil {
		unix.Close(k.stop)
		return err
	}
	t.keyboard = k
	t.Resize()
	go t.relayKeys(k, ahead)
	return nil
}

// typedAhead reads the lines that wait. A change of mode would turn a Ctrl-D among them into a NUL.
// From here on Ctrl-D is an ordinary character, so that one which comes before that change is kept too.
func (t *Terminal) typedAhead(modes *unix.Termios) (ahead []byte) {
	literal := *modes
	literal.Cc[unix.VEOF] = 0
	_ = unix.IoctlSetTermios(t.input, unix.TCSETS, &literal) // the change of mode reports a fault
	buf := make([]byte, 4096)
	for modes.Lflag&unix.ICANON != 0 && len(ahead) < len(buf) {
		waiting := []unix.PollFd{{Fd: int32(t.input), Events: unix.POLLIN}}
		if _, err := unix.Poll(waiting, 0); err != nil || waiting[0].Revents != unix.POLLIN {
			break
		}
		n, err := unix.Read(t.input, buf)
		if err != nil {
			break
		}
		if ahead = append(ahead, buf[:n]...); n == 0 || buf[n-1] != '\n' {
			ahead = append(ahead, modes.Cc[unix.VEOF])
		}
	}
	return ahead
}

func (t *Terminal) relayKeys(k *keyboard, pending []byte) {
	defer close(k.done)
	for buf := make([]byte, 4096); ; {
		fds := []unix.PollFd{{Fd: int32(k.stop), Events: unix.POLLIN}, {Fd: int32(t.input), Events: unix.POLLIN}}
		if len(pending) > 0 {
			fds[1] = unix.PollFd{Fd: int32(t.master), Events: unix.POLLOUT}
		}
		_, err := unix.Poll(fds, -1)
		var n int
		switch {
		case err != nil:
		case fds[0].Revents != 0:
			return
		case len(pending) > 0:
			n, err = unix.Write(t.master, pending)
			pending = pending[max(n, 0):]
		default:
			if n, err = unix.Read(t.input, buf); n == 0 {
				return
			}
			pending = buf[:max(n, 0)]
			t.noteKeys(pending)
			t.interruptTyped.Store(bytes.IndexByte(pending, k.saved.Cc[unix.VINTR]) >= 0)
			t.suspendTyped.Store(bytes.IndexByte(pending, k.saved.Cc[unix.VSUSP]) >= 0)
		}
		if err != nil && !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.EAGAIN) {
			return
		}
	}
}

// Release restores the terminal, and reports whether it had been taken. A question ends as a no.
func (t *Terminal) Release() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.withdraw()
	return t.release()
}

func (t *Terminal) release() bool {
	k := t.keyboard
	if k == nil {
		return false
	}
	t.keyboard = nil
	_ = sys.WriteAll(k.stop, []byte{1, 0, 0, 0, 0, 0, 0, 0}) // a new counter has room
	<-k.done
	unix.Close(k.stop)
	// Unread input goes: it may be the terminal's answer to the jail, and the shell would run it.
	_ = unix.IoctlSetTermios(t.input, unix.TCSETSF, k.saved) // it may have hung up
	return true
}

// SuspendTyped reports, once, whether the last keys included Ctrl-Z.
func (t *Terminal) SuspendTyped() bool { return t.suspendTyped.Swap(false) }

// InterruptTyped reports whether the last keys included Ctrl-C.
func (t *Terminal) InterruptTyped() bool { return t.interruptTyped.Load() }

// Newline is what ends a line on standard error just now.
func (t *Terminal) Newline() string {
	if !t.Has(unix.Stderr) {
		return "\n"
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.keyboard != nil {
		return "\r\n"
	}
	return "\n"
}

// Close shows the last output of a jail that has ended, and restores the terminal. A question ends as a no.
func (t *Terminal) Close() {
	t.mu.Lock()
	t.closed = true
	t.withdraw()
	t.mu.Unlock()
	if t.master >= 0 {
		<-t.drained
	}
	t.Release()
}
