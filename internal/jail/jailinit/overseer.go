package jailinit

import (
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/wire"
	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
)

// maxRemembered bounds the refusals that one call is known to have reported.
const maxRemembered = 4096

// An overseer knows which call a cell serves, and in what mode. It implements broker.Overseer.
type overseer struct {
	server *server
	guard  atomic.Pointer[pathguard.Guard]

	mu       sync.Mutex
	call     uint64
	mode     pathguard.Mode
	owns     func(pid int) bool
	asks     bool
	reported map[pathguard.Refusal]bool
}

func (o *overseer) begin(call uint64, spawn *wire.Spawn, owns func(pid int) bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.call, o.mode, o.owns, o.asks, o.reported = call, spawn.Mode, owns, spawn.Asks, nil
	if spawn.Last {
		o.owns = nil // there is no other call
	}
	o.setOpenings(spawn.Mode.Openings)
}

// Precondition: the mutex is held.
func (o *overseer) setOpenings(openings []pathguard.Opening) {
	o.mode.Openings = openings
	o.guard.Store(o.server.guard.In(o.mode, o.owns))
}

// isIn reports whether the cell's mode is this one, whatever the order of the openings.
func (o *overseer) isIn(mode pathguard.Mode) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.mode.Tool == mode.Tool && o.mode.Restraint == mode.Restraint &&
		len(without(o.mode.Openings, mode.Openings))+len(without(mode.Openings, o.mode.Openings)) == 0
}

// revoke does nothing if the request is for another call.
func (o *overseer) revoke(request *wire.Revoke) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if request.Call == 0 || request.Call == o.call {
		o.setOpenings(without(o.mode.Openings, request.Openings))
	}
}

func without(openings, others []pathguard.Opening) []pathguard.Opening {
	return slices.DeleteFunc(slices.Clone(openings), func(each pathguard.Opening) bool { return slices.Contains(others, each) })
}

// Guard returns the guard in the call's mode.
func (o *overseer) Guard() *pathguard.Guard { return o.guard.Load() }

// Refused reports a refusal, and waits for the answer if the call asks.
func (o *overseer) Refused(refusal *pathguard.Refusal, once []pathguard.Opening) (*pathguard.Guard, []pathguard.Opening) {
	o.mu.Lock()
	event, isNew := &wire.Event{Call: o.call, Refused: refusal}, o.isNew(refusal)
	asks := o.asks && isNew && !o.Guard().Rules().IsExpected(refusal)
	if isNew && !asks {
		o.remember(refusal)
	}
	o.mu.Unlock()
	if !asks {
		if isNew {
			o.server.send(event)
		}
		return nil, nil
	}
	answer, _ := o.server.questions.ask(event, o.server.send)
	o.mu.Lock()
	defer o.mu.Unlock()
	if !answer.Again {
		o.remember(refusal)
		return nil, nil
	}
	if answer.Lasting != nil {
		o.setOpenings(answer.Lasting)
	}
	mode := o.mode
	once = append(once, answer.Once...)
	mode.Openings = slices.Concat(mode.Openings, once)
	return o.server.guard.In(mode, o.owns), once
}

// RunErrand waits for the supervisor.
func (o *overseer) RunErrand(errand *pathguard.Errand) (int, error) {
	answer, fd := o.server.questions.ask(&wire.Event{Errand: errand}, o.server.send)
	if answer.Refused != nil {
		return -1, answer.Refused
	}
	return fd, sys.Err(answer.Errno)
}

// isNew keeps a loop of refused calls from flooding the supervisor.
func (o *overseer) isNew(refusal *pathguard.Refusal) bool {
	return !o.reported[*refusal] && (len(o.reported) < maxRemembered || !refusal.Absent)
}

func (o *overseer) remember(refusal *pathguard.Refusal) {
	if o.reported == nil {
		o.reported = map[pathguard.Refusal]bool{}
	}
	if len(o.reported) < maxRemembered {
		o.reported[*refusal] = true
	}
}

// questions are the refusals that wait for the supervisor. Each holds a worker, which bounds them.
type questions struct {
	mu      sync.Mutex
	last    uint64
	waiting map[uint64]chan answered
}

type answered struct {
	*wire.Answer
	fd int
}

func (q *questions) ask(event *wire.Event, send func(*wire.Event, ...int)) (*wire.Answer, int) {
	reply := make(chan answered, 1)
	q.mu.Lock()
	if q.waiting == nil {
		q.waiting = map[uint64]chan answered{}
	}
	q.last++
	event.Question, q.waiting[q.last] = q.last, reply
	q.mu.Unlock()
	send(event)
	got := <-reply
	return got.Answer, got.fd
}

func (q *questions) answer(answer *wire.Answer, descriptors []int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	reply := q.waiting[answer.Question]
	if reply == nil {
		return
	}
	delete(q.waiting, answer.Question)
	fd := -1
	if len(descriptors) > 0 {
		var err error
		if fd, err = unix.FcntlInt(uintptr(descriptors[0]), unix.F_DUPFD_CLOEXEC, 0); err != nil {
			fd, answer.Errno = -1, sys.Errno(err)
		}
	}
	reply <- answered{answer, fd}
}
