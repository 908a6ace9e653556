package jailinit

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/broker"
	"supervisor/internal/jail/floor"
	"supervisor/internal/pathguard"
)

// maxCells bounds the calls that have live processes.
const maxCells = 512

// A cell is a thread of init that has taken a command's Landlock layer and trap
// filter, so that its children are born with both. Nothing can leave a Landlock
// domain, so a cell also identifies every process that its call started. An empty
// cell serves the next call, which then costs only a fork.
//
// Invariant: the thread makes no trapped call. The broker is in the same process, so it cannot answer while Go's
// collector waits for that thread. Such a hang would be rare, so the broker ends the jail at the first such call.
type cell struct {
	overseer
	working sync.Mutex
	work    chan func()
	done    chan struct{}
}

// takeCell returns a cell for a call in a mode.
//
// Invariant: no process gets the mode of a later call. Only isAlone proves that a cell is empty, since a process
// can hide from a look through /proc. So while the jail has any process, a cell keeps its mode.
// Checked by TestALeftoverProcessGetsNoLaterCallsGrant.
func (s *server) takeCell(mode pathguard.Mode) (*cell, error) {
	if c := s.takeFreeCell(mode); c != nil {
		return c, nil
	}
	for _, c := range s.calls {
		if c.exited {
			s.release(c)
		}
	}
	if c := s.takeFreeCell(mode); c != nil {
		return c, nil
	}
	if len(s.cells) == maxCells {
		return nil, fmt.Errorf("up to %d earlier commands may still have processes running; stop all background processes", maxCells)
	}
	c, err := s.newCell()
	if err == nil {
		s.cells = append(s.cells, c)
	}
	return c, err
}

// takeFreeCell returns nil if none may serve the mode.
func (s *server) takeFreeCell(mode pathguard.Mode) *cell {
	anyWillDo := sync.OnceValue(isAlone)
	for i, c := range slices.Backward(s.free) {
		if c.isIn(mode) || anyWillDo() {
			s.free = slices.Delete(s.free, i, i+1)
			return c
		}
	}
	return nil
}

// release frees the cell of a command that has exited, unless it is seen to have left processes behind.
func (s *server) release(c *command) {
	if isAlone() || len(c.members()) == 0 {
		delete(s.calls, c.call)
		s.free = append(s.free, c.cell)
	}
}

func (s *server) newCell() (*cell, error) {
	c := &cell{overseer: overseer{server: s}, work: make(chan func()), done: make(chan struct{})}
	go func() {
		// Never unlocked: no other goroutine may run under the filter.
		runtime.LockOSThread()
		for work := range c.work {
			work()
			c.done <- struct{}{}
		}
	}()
	var listener, thread int
	var err error
	c.do(func() {
		thread = unix.Gettid()
		listener, err = s.enterCell()
	})
	if err != nil {
		close(c.work)
		return nil, err
	}
	return c, broker.Serve(listener, thread, s.variant, &c.overseer, s.fail)
}

func (s *server) enterCell() (listener int, err error) {
	if err := errors.Join(floor.DropThreadCapabilities(), floor.RestrictThread(s.layer)); err != nil {
		return -1, err
	}
	return installTraps(s.variant)
}

// do runs work on the cell's thread.
func (c *cell) do(work func()) {
	c.working.Lock()
	defer c.working.Unlock()
	c.work <- work
	<-c.done
}
