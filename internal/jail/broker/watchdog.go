package broker

import (
	"errors"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// A worker makes each call itself, so it blocks where the caller would have, as in
// opening a FIFO. The watchdog keeps that from holding up other callers, and ends
// the wait when the caller dies or has a signal to handle.

const (
	tick = 10 * time.Millisecond
	// A call that has waited for patientTicks is looked at only every patientTick.
	patientTicks = 20
	patientTick  = 40 * time.Millisecond
	// maxWorkers bounds the calls that can be blocked at once. Further calls wait their turn.
	maxWorkers = 1024

	// InterruptSignal breaks a worker out of a blocked call. The process must have a
	// handler for it that does nothing and does not restart calls.
	InterruptSignal = unix.SIGUSR1

	// restartAfterSignal is ERESTARTSYS: the kernel runs the caller's handler, and
	// then repeats the call or fails it with EINTR, as for a call of its own.
	restartAfterSignal = unix.Errno(512)
)

// watched is what the watchdog knows of a worker.
type watched struct {
	mu          sync.Mutex
	id          uint64 // of the latest call
	caller      int
	busy        bool
	interrupted bool

	// Only the watchdog uses these.
	seen    uint64
	ticks   int
	pending uint64
}

func (w *worker) begin(n *notification) {
	w.watch.mu.Lock()
	w.watch.id, w.watch.caller, w.watch.busy = n.id, int(n.thread), true
	w.watch.mu.Unlock()
	if !w.watching.Load() && w.watching.CompareAndSwap(false, true) {
		go w.watchdog()
	}
}

func (w *worker) end(err error) error {
	w.watch.mu.Lock()
	interrupted := w.watch.interrupted
	w.watch.busy, w.watch.interrupted = false, false
	w.watch.mu.Unlock()
	if !interrupted {
		return err
	}
	unix.Getppid() // takes the signal now, if it came late, and not during the answer
	if errors.Is(err, unix.EINTR) {
		return restartAfterSignal
	}
	return err
}

// watchdog runs while calls keep coming, and costs an idle jail nothing.
func (b *Broker) watchdog() {
	for pause := tick; ; {
		time.Sleep(pause)
		b.watching.Store(false)
		active, blocked := b.inspect()
		if active == 0 && blocked == 0 || !b.watching.CompareAndSwap(false, true) {
			return
		}
		if pause = tick; active == 0 && b.idle.Load() > 1 {
			pause = patientTick
		}
	}
}

// inspect counts the workers that have had a call lately, and those long blocked in one.
func (b *Broker) inspect() (active, blocked int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	stuck := 0
	for w := range b.workers {
		switch ticks := w.inspect(); {
		case ticks > patientTicks:
			blocked++
			stuck++
		case ticks > 0:
			active++
			stuck++
		case ticks == 0:
			active++
		}
	}
	for free := len(b.workers) - stuck; free < int(b.keep) && free+stuck < maxWorkers && b.idle.Load() < b.keep; free++ {
		b.addWorker(nil)
	}
	return active, blocked
}

// inspect returns for how many ticks the worker has been in its call, or -1 if it has had none since the last.
func (w *worker) inspect() int {
	s := &w.watch
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.id != s.seen:
		s.seen, s.ticks, s.pending = s.id, 0, 0
		return 0
	case !s.busy:
		return -1
	}
	if s.ticks++; !w.listener.waiting(s.id) || s.hasSignal() {
		s.interrupted = true
		_ = unix.Tgkill(unix.Getpid(), w.thread, InterruptSignal) // the thread is alive while busy
	}
	return s.ticks
}

// hasSignal reports whether the caller has a signal to handle. One that is sent to
// a whole process counts when no other thread has taken it by the next look.
func (s *watched) hasSignal() bool {
	fd, err := sys.OpenStatus(s.caller)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	text, _ := sys.ReadAll(fd, 1<<20) // without it no field is found
	status := sys.Status(text)
	own, ownErr := status.Number("SigPnd", 16)
	shared, sharedErr := status.Number("ShdPnd", 16)
	blocked, blockedErr := status.Number("SigBlk", 16)
	lasting := shared & s.pending
	s.pending = shared
	return errors.Join(ownErr, sharedErr, blockedErr) == nil && (own|lasting)&^blocked != 0
}
