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
// after Ctrl-C, the end of input, the end of ctx, or Take, Release or Close.
func (t *Terminal) Prompt(ctx context.Context, question string) (answer approval.Answer, answered bool) {
	if !t.CanAsk() || !acquire(ctx, t.asking) {
		return approval.No, false
	}
	defer func() { <-t.asking }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Either claim sees this, or this sees the claim.
	t.withdraw.Store(&cancel)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.claims.Load() > 0 || t.closed || !sleep(ctx, lastOutput) || !t.CanAsk() || !acquire(ctx, t.showing) {
		return approval.No, false
	}
	defer func() { <-t.showing }()
	t.holdLines(true)
	defer t.holdLines(false)
	if t.release() {
		defer t.take() //nolint:errcheck // it fails only after a hang-up
	}
	before, err := unix.IoctlGetTermios(t.input, unix.TCGETS)
	if err != nil {
		return approval.No, false
	}
	defer t.setModes(before) //nolint:errcheck // likewise
	if t.setModes(cooked(before, false)) != nil {
		return approval.No, false
	}
	if t.master >= 0 {
		t.write(t.screen.clear())
		defer t.restoreScreen()
	}
	return t.converse(ctx, question, before)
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
func (t *Terminal) converse(ctx context.Context, question string, modes *unix.Termios) (approval.Answer, bool) {
	question += "\n" + approval.Choices + "\n"
	shown := t.write(question + t.overflow(question))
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
func (t *Terminal) overflow(question string) string {
	size, err := unix.IoctlGetWinsize(t.input, unix.TIOCGWINSZ)
	if err != nil || size.Row == 0 || size.Col == 0 {
		return ""
	}
	rows := 0
	for line := range strings.Lines(question) {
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
