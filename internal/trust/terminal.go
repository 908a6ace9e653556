package trust

import (
	"bytes"
	"errors"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
	"supervisor/internal/text"
)

const (
	// patience leaves time to read the files that a question lists.
	patience  = 5 * time.Minute
	maxAnswer = 256
)

// AtTerminal is an Ask on the terminal of standard input, wherever the other streams lead.
func AtTerminal(lines []string, prompt string) string {
	out := unix.Stdin
	if flags, err := unix.FcntlInt(uintptr(out), unix.F_GETFL, 0); err != nil || flags&unix.O_ACCMODE != unix.O_RDWR {
		if out, err = sys.Open(unix.AT_FDCWD, "/dev/tty", unix.O_WRONLY, 0, 0); err != nil {
			return ""
		}
		defer unix.Close(out)
	}
	return converse(unix.Stdin, out, lines, prompt, patience)
}

// converse takes only what is typed once the question is on the screen, and leaves nothing for the next reader.
func converse(in, out int, lines []string, prompt string, patience time.Duration) string {
	show := func(s string) bool { return sys.WriteAll(out, []byte(s)) == nil }
	dropInput := func() bool { return unix.IoctlSetInt(in, unix.TCFLSH, unix.TCIFLUSH) == nil }
	var question strings.Builder
	for _, line := range lines {
		question.WriteString(text.Safe(line) + "\n")
	}
	if !show("supervisor: "+question.String()) || !dropInput() || !show(prompt) {
		return ""
	}
	answer, ok := readLine(in, time.Now().Add(patience))
	if !ok {
		dropInput()
		show("\n")
	}
	return strings.ToLower(strings.TrimSpace(answer))
}

// readLine reads no further than the line's end. Without one there is no answer.
func readLine(in int, deadline time.Time) (string, bool) {
	var line []byte
	for c := make([]byte, 1); len(line) < maxAnswer; {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(in), Events: unix.POLLIN}}, int(max(time.Until(deadline).Milliseconds(), 0)))
		if err == nil && n > 0 {
			n, err = unix.Read(in, c)
		}
		switch {
		case errors.Is(err, unix.EINTR) || errors.Is(err, unix.EAGAIN):
		case err != nil || n == 0:
			return "", false
		case bytes.ContainsAny(c, "\r\n"):
			return string(line), true
		default:
			line = append(line, c...)
		}
	}
	return "", false
}
