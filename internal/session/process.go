package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"supervisor/internal/limits"
)

const (
	// stopWait is how long a process has between SIGTERM and SIGKILL.
	stopWait = 2 * time.Second
	// inputWait is how long a process has to take its input.
	inputWait = 5 * time.Second
)

// Status is where a background process stands.
type Status string

// The statuses.
const (
	Running   Status = "running"
	Completed Status = "completed"
	Killed    Status = "killed"
	Lost      Status = "lost" // with its jail
)

// State is a process's status, and its exit code if it has one.
type State struct {
	Status   Status
	ExitCode *int
	// Hit is the limit that made it fail, if any.
	Hit *limits.Hit
}

// Process is a background command. Both of its streams go to one buffer.
type Process struct {
	ID, Command string
	started     time.Time
	shell       *shell
	ended       chan struct{}

	writing sync.Mutex
	stdin   *os.File

	mu       sync.Mutex
	state    State
	stopping bool
	output   ring
	unread   int64
	// grown is closed at the next output. It is nil if nobody waits.
	grown chan struct{}
}

func (p *Process) record(data []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.output.write(data)
	if p.grown != nil {
		close(p.grown)
		p.grown = nil
	}
}

func (p *Process) wait() int {
	status, err := p.shell.Wait(nil)
	p.shell.collect()
	p.shell.release()
	p.stdin.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	defer close(p.ended)
	switch {
	case err != nil:
		p.state = State{Status: Lost}
	case p.stopping:
		p.state = State{Status: Killed, ExitCode: &status}
	case p.shell.Hit != nil && p.shell.Hit.Ended:
		p.state = State{Killed, &status, p.shell.Hit}
	default:
		p.state = State{Completed, &status, p.shell.Hit}
	}
	return status
}

func (s State) outcome() string {
	if s.Hit != nil {
		return s.Hit.Outcome()
	}
	return "process-" + string(s.Status)
}

// State returns the process's present state.
func (p *Process) State() State {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state
}

func (p *Process) hasEnded() bool { return p.State().Status != Running }

// Page is a part of a process's output.
type Page struct {
	State
	Text string
	// Next is the position after Text. Dropped counts the bytes before Text that are no longer kept.
	Next, Dropped int64
	HasMore       bool
	Refusals      []string
}

// Read returns the output from a position, or with nil from where the last read
// ended. If there is none, it first waits up to patience for some, or for the end.
func (p *Process) Read(ctx context.Context, call *Call, position *int64, patience time.Duration) (Page, error) {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	for {
		page, grown, err := p.page(position)
		if err == nil && page.Text == "" && page.Status == Running {
			select {
			case <-grown:
				continue
			case <-p.ended:
				continue
			case <-ctx.Done():
				return page, context.Cause(ctx)
			case <-timer.C:
			}
		}
		if err == nil {
			page.Refusals = call.explain(ctx, p.shell)
		}
		return page, err
	}
}

func (p *Process) page(position *int64) (page Page, grown <-chan struct{}, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	wanted := p.unread
	if position != nil {
		wanted = *position
	}
	if wanted > p.output.total {
		return page, nil, fmt.Errorf("the cursor is past the end of the output, which is at %d; leave it out to continue", p.output.total)
	}
	start := max(wanted, p.output.first())
	data := p.output.from(start, MaxInlineBytes)
	page = Page{State: p.state, Dropped: start - wanted, HasMore: start+int64(len(data)) < p.output.total}
	if page.HasMore || page.Status == Running {
		data = data[:wholeRunes(data)]
	}
	page.Text, page.Next = asText(data), start+int64(len(data))
	p.unread = page.Next
	if p.grown == nil {
		p.grown = make(chan struct{})
	}
	return page, p.grown, nil
}

// Write sends text to the process's standard input, and then closes that if asked.
func (p *Process) Write(ctx context.Context, text string, thenClose bool) error {
	limited, cancel := context.WithTimeout(ctx, inputWait)
	defer cancel()
	p.writing.Lock()
	defer p.writing.Unlock()
	// Setting a deadline fails only on a closed pipe, which the write reports.
	_ = p.stdin.SetWriteDeadline(time.Time{})
	interrupted := make(chan struct{})
	spare := context.AfterFunc(limited, func() {
		_ = p.stdin.SetWriteDeadline(time.Now())
		close(interrupted)
	})
	n, err := p.stdin.WriteString(text)
	if !spare() {
		<-interrupted
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("%s took only %d of %d bytes and is not reading; check it with process_output before you send the rest", p.ID, n, len(text))
	case err != nil:
		return fmt.Errorf("the input of %s is closed; check it with process_output, or start another process", p.ID)
	case thenClose:
		p.stdin.Close()
	}
	return nil
}

// Stop asks the process to end, and then kills all that it started.
func (p *Process) Stop() {
	p.mu.Lock()
	p.stopping = true
	p.mu.Unlock()
	p.shell.Stop(stopWait)
	<-p.ended
	p.shell.collect()
}
