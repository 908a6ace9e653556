package terminal

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"supervisor/internal/approval"
	"supervisor/internal/sys"
)

// PromptText ends a question. What is typed before it shows is dropped.
const PromptText = "Type once, session, always or no, then Enter: "

const (
	// lastOutput lets through what the command printed just before it was held.
	lastOutput = 20 * time.Millisecond
	// settling outlasts a key that was meant for the command, and the terminal's reply to a query.
	settling    = 500 * time.Millisecond
	maxAttempts = 3
)

// CanAsk reports whether a question would reach a person, with no way for the jail to write
// around the pause: the other end of a pipe could copy its output to the terminal.
func (t *Terminal) CanAsk() bool { return t.IsInteractive() && !isPipe(unix.Stderr) }

// Channel describes the terminal to a desk.
func (t *Terminal) Channel() approval.Channel { return approval.Channel{By: approval.ByTerminal} }

// Ask puts a question to the user. The jail sees neither it nor the answer.
func (t *Terminal) Ask(ctx context.Context, q *approval.Question) approval.Answer {
	answer, _ := t.Prompt(ctx, "supervisor: "+q.Text())
	return answer
}

// Prompt shows safe text and reads an answer. It reports false if the user gave none:
// after Ctrl-C, the end of input, the end of ctx, or Release or Close.
func (t *Terminal) Prompt(ctx context.Context, text string) (answer approval.Answer, answered bool) {
	if !t.CanAsk() || !acquire(ctx, t.asking) {
		return approval.No, false
	}
	defer func() { <-t.asking }()
	if !sleep(ctx, lastOutput) || !acquire(ctx, t.showing) {
		return approval.No, false
	}
	defer func() { <-t.showing }()
	t.holdLines(true)
	defer t.holdLines(false)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	q := t.begin(cancel)
	if q == nil {
		return approval.No, false
	}
	defer t.end(q)
	before, err := unix.IoctlGetTermios(t.input, unix.TCGETS)
	if err != nil {
		return approval.No, false
	}
	defer t.setModes(before) //nolint:errcheck // it fails only after a hang-up
	if t.setModes(cooked(before, false)) != nil {
		return approval.No, false
	}
	if q.attached {
		t.write(t.screen.clear())
		defer t.restoreScreen()
	}
	return t.converse(ctx, text, before)
}

// A question owns the terminal's modes and input until over is closed.
type question struct {
	cancel context.CancelFunc
	over   chan struct{}
	// take says that the jail gets the keyboard afterwards, and attached that it may have written to the screen.
	take, attached bool
}

// begin stops the relay of keys. It returns nil if the terminal is no longer there to ask on.
func (t *Terminal) begin(cancel context.CancelFunc) *question {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed || !t.CanAsk() {
		return nil
	}
	t.question = &question{cancel: cancel, over: make(chan struct{}), take: t.release(), attached: t.master >= 0}
	return t.question
}

func (t *Terminal) end(q *question) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if q.take {
		_ = t.take() // it fails only after a hang-up
	}
	t.question = nil
	close(q.over)
}

// withdraw ends any question. The lock is held before and after.
func (t *Terminal) withdraw() {
	for q := t.question; q != nil; q = t.question {
		q.cancel()
		t.mu.Unlock()
		<-q.over
		t.mu.Lock()
	}
}

func acquire(ctx context.Context, lock chan<- struct{}) bool {
	select {
	case lock <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func (t *Terminal) write(s string) bool { return sys.WriteAll(t.output, []byte(s)) == nil }

// setModes also drops all unread input.
func (t *Terminal) setModes(modes *unix.Termios) error {
	return unix.IoctlSetTermios(t.input, unix.TCSETSF, modes)
}

// cooked returns the modes for reading a line. Ctrl-C ends the line instead of raising a signal, which would go to the jail.
func cooked(from *unix.Termios, echo bool) *unix.Termios {
	modes := *from
	modes.Iflag = modes.Iflag&^(unix.INLCR|unix.IGNCR|unix.IXON) | unix.ICRNL
	modes.Oflag |= unix.OPOST | unix.ONLCR
	modes.Lflag = modes.Lflag&^(unix.ISIG|unix.ECHO|unix.ECHONL) | unix.ICANON | unix.ECHOE | unix.ECHOCTL
	modes.Cc[unix.VEOL] = modes.Cc[unix.VINTR]
	if echo {
		modes.Lflag |= unix.ECHO
	}
	return &modes
}

// converse takes only a line that is one whole word. So the end of a word that was partly dropped
// is no answer, and nor is a terminal's reply, which starts with an escape character.
func (t *Terminal) converse(ctx context.Context, text string, modes *unix.Termios) (approval.Answer, bool) {
	text += "\n" + approval.Choices + "\n"
	shown := t.write(text + t.overflow(text))
	for attempt := 1; shown && sleep(ctx, settling) && t.setModes(cooked(modes, true)) == nil && t.write(PromptText); attempt++ {
		line, whole := strings.CutSuffix(t.readLine(ctx), "\n")
		if !whole || ctx.Err() != nil {
			break
		}
		word := strings.ToLower(strings.Trim(line, " "))
		if answer, known := approval.ParseAnswer(word); known || word == "" || word == "n" {
			return answer, true
		}
		if attempt == maxAttempts {
			break
		}
		shown = t.setModes(cooked(modes, false)) == nil && t.write("That is none of the four words.\n")
	}
	t.write("\n(not answered)\n")
	return approval.No, false
}

// overflow warns of a question whose start has scrolled away.
func (t *Terminal) overflow(text string) string {
	size, err := unix.IoctlGetWinsize(t.input, unix.TIOCGWINSZ)
	if err != nil || size.Row == 0 || size.Col == 0 {
		return ""
	}
	rows := 0
	for line := range strings.Lines(text) {
		// Any character outside ASCII may be two cells wide.
		characters := utf8.RuneCountInString(line)
		rows += 1 + max(min(len(line)-1, 2*characters)-1, 0)/int(size.Col)
	}
	if rows < int(size.Row) {
		return ""
	}
	return fmt.Sprintf("This question takes about %d rows; scroll up to read all of it.\n", rows)
}

// readLine returns a line with the character that ended it, and nothing if ctx or the input has ended.
func (t *Terminal) readLine(ctx context.Context) string {
	const checkEvery = 25 // ms
	for buf := make([]byte, 4096); ctx.Err() == nil; {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(t.input), Events: unix.POLLIN}}, checkEvery)
		if ready > 0 {
			var n int
			if n, err = unix.Read(t.input, buf); err == nil {
				return string(buf[:n])
			}
		}
		if err != nil && !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.EAGAIN) {
			break
		}
	}
	return ""
}

// restoreScreen also changes the size of a full-screen program's terminal for a moment, which makes it draw again.
func (t *Terminal) restoreScreen() {
	t.write(t.screen.restore())
	size, err := unix.IoctlGetWinsize(t.input, unix.TIOCGWINSZ)
	if t.screen.alternate && err == nil && size.Col > 1 {
		size.Col--
		_ = unix.IoctlSetWinsize(t.master, unix.TIOCSWINSZ, size) // the jail may have ended
		time.Sleep(lastOutput)
		t.Resize()
	}
}
