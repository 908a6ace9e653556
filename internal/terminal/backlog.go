package terminal

import (
	"sync"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

const maxBacklog = 256

// backlog keeps the supervisor's own lines from pushing a question off the screen.
type backlog struct {
	mu      sync.Mutex
	holding bool
	lines   []string
}

// Say writes a line to standard error, at once or else after the question that is on the screen.
// The terminal may be nil.
func (t *Terminal) Say(line string) {
	if t != nil {
		t.said.mu.Lock()
		defer t.said.mu.Unlock()
		if t.said.holding {
			if len(t.said.lines) < maxBacklog {
				t.said.lines = append(t.said.lines, line)
			}
			return
		}
	}
	t.say(line)
}

func (t *Terminal) say(line string) {
	_ = sys.WriteAll(unix.Stderr, []byte(line+t.Newline())) // there is nowhere else to say it
}

func (t *Terminal) holdLines(hold bool) {
	t.said.mu.Lock()
	defer t.said.mu.Unlock()
	for _, line := range t.said.lines {
		t.say(line)
	}
	t.said.holding, t.said.lines = hold, nil
}
