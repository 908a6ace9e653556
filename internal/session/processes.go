package session

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// MaxProcesses bounds the background processes that run at once. As many finished ones are remembered.
	MaxProcesses = 32
	// MaxKeptBytes is how much of a background process's latest output is kept.
	MaxKeptBytes = 512 << 10
)

// processTable holds a session's background processes, oldest first.
type processTable struct {
	// starting is held from the count of running processes until the new one is listed.
	starting sync.Mutex
	last     int

	mu   sync.Mutex
	list []*Process
}

// StartProcess starts a shell command that outlives the call.
func (c *Call) StartProcess(ctx context.Context, command string) (*Process, error) {
	permitted, err := c.permitCommand(ctx, command)
	if err != nil {
		return nil, err
	}
	in, err := c.session.live(ctx)
	if err != nil {
		return nil, err
	}
	table := &c.session.processes
	table.starting.Lock()
	defer table.starting.Unlock()
	if running := slices.DeleteFunc(c.session.Processes(), (*Process).hasEnded); len(running) >= MaxProcesses {
		return nil, fmt.Errorf("%d background processes are running; stop one with process_stop", MaxProcesses)
	}
	stdin, end, err := openPipe(1)
	if err != nil {
		return nil, err
	}
	defer unix.Close(end)
	p := &Process{
		Command: command, started: time.Now(), stdin: stdin, ended: make(chan struct{}),
		output: ring{size: MaxKeptBytes}, state: State{Status: Running},
	}
	if p.shell, err = c.startShell(in, permitted, end, p.record); err != nil {
		stdin.Close()
		return nil, err
	}
	c.probeWords(ctx, p.shell)
	table.last++
	p.ID = "p" + strconv.Itoa(table.last)
	table.add(p)
	c.session.calls.Go(func() {
		status := p.wait()
		c.session.journal.Exit(c.id, status, p.State().outcome(), time.Since(p.started))
	})
	return p, nil
}

func (t *processTable) add(p *Process) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.list) == 2*MaxProcesses {
		oldest := slices.IndexFunc(t.list, (*Process).hasEnded)
		t.list[oldest].shell.detach()
		t.list = slices.Delete(t.list, oldest, oldest+1)
	}
	t.list = append(t.list, p)
}

// Processes returns the background processes, oldest first.
func (s *Session) Processes() []*Process {
	s.processes.mu.Lock()
	defer s.processes.mu.Unlock()
	return slices.Clone(s.processes.list)
}

// Process returns the background process with the given ID.
func (s *Session) Process(id string) (*Process, error) {
	for _, p := range s.Processes() {
		if p.ID == id {
			return p, nil
		}
	}
	return nil, fmt.Errorf("there is no process %.40q; process_list shows those that exist", id)
}
