package jailinit

import (
	"errors"
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/broker"
	"supervisor/internal/jail/floor"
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

// takeCell returns an empty cell.
func (s *server) takeCell() (*cell, error) {
	if len(s.free) == 0 {
		for _, c := range s.calls {
			if c.exited {
				s.release(c)
			}
		}
	}
	if last := len(s.free) - 1; last >= 0 {
		c := s.free[last]
		s.free = s.free[:last]
		return c, nil
	}
	if s.cells == maxCells {
		return nil, fmt.Errorf("%d commands still have processes running; stop some of them", maxCells)
	}
	s.cells++
	return s.newCell()
}

// release frees the cell of a command that has exited, unless it left processes behind.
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
