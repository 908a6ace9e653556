// Package broker answers the system calls that the trap filter holds. It copies
// a call's arguments, has the path guard perform it, and hands back the result.
package broker

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/filter"
	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
)

const (
	// firstWorkers is two because a lone worker and its caller chase each other
	// from processor to processor, at twice the cost per call.
	firstWorkers = 2
	// maxIdleWorkers bounds the workers that wait for a call, since the kernel wakes
	// all of them for each one.
	maxIdleWorkers = 8
	// maxRounds bounds the questions about one system call, which has two paths with a few walls each.
	maxRounds = 6
)

// Overseer is the call that a listener's processes belong to just now.
type Overseer interface {
	// Guard returns the guard for that call.
	Guard() *pathguard.Guard
	// Network returns nil unless the jail shares the host's.
	Network() *Network
	// RunErrand has the supervisor make a call. It returns a descriptor or -1.
	RunErrand(*pathguard.Errand) (int, error)
	// Refused hears of each refusal before the caller goes on, and may take as long as a
	// person does. If it returns a guard, the system call is made again with that. The openings
	// are those that serve only this system call, before and after.
	Refused(*pathguard.Refusal, []pathguard.Opening) (*pathguard.Guard, []pathguard.Opening)
}

// Broker serves one listener, for as long as the process lives.
type Broker struct {
	listener  listener
	installer int // a thread
	overseer  Overseer
	variant   filter.Variant
	traps     map[int32]*filter.Trap
	fatal     func(error)

	keep int32        // how many idle workers to keep
	idle atomic.Int32 // workers that are not in a call

	watching atomic.Bool
	loans    loans

	mu      sync.Mutex
	workers map[*worker]struct{}
}

// Serve starts answering the calls held on fd. It calls fatal if it can no longer answer.
// The thread that installed the filter must make none of them.
func Serve(fd, installer int, variant filter.Variant, overseer Overseer, fatal func(error)) error {
	traps, err := filter.TrapsByNumber(variant)
	if err != nil {
		return err
	}
	b := &Broker{
		listener: listener(fd), installer: installer, overseer: overseer, variant: variant, traps: traps, fatal: fatal,
		keep: int32(min(runtime.NumCPU(), maxIdleWorkers)), workers: map[*worker]struct{}{},
	}
	b.listener.wakeInPlace()
	for _, home := range homes(int(min(b.keep, firstWorkers))) {
		b.addWorker(home)
	}
	return nil
}

// homes gives each of the first workers a processor of its own, if that leaves none without.
// Otherwise both can be queued behind one caller while another waits on an idle processor.
func homes(workers int) []*unix.CPUSet {
	homes := make([]*unix.CPUSet, workers)
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil || allowed.Count() != workers {
		return homes
	}
	for processor, found := 0, 0; found < workers; processor++ {
		if allowed.IsSet(processor) {
			homes[found] = new(unix.CPUSet)
			homes[found].Set(processor)
			found++
		}
	}
	return homes
}

// A worker is a thread that handles one call at a time.
type worker struct {
	*Broker
	home   *unix.CPUSet // nil for a worker that runs anywhere, and retires when others are idle
	thread int
	buffer [unix.PathMax]byte
	watch  watched
}

func (b *Broker) addWorker(home *unix.CPUSet) {
	b.idle.Add(1)
	go func() {
		// The thread ends with this goroutine, and its umask with it.
		runtime.LockOSThread()
		w := &worker{Broker: b, home: home, thread: unix.Gettid()}
		b.mu.Lock()
		b.workers[w] = struct{}{}
		b.mu.Unlock()
		if err := w.run(); err != nil {
			b.fatal(fmt.Errorf("the broker failed: %w", err))
		}
		b.mu.Lock()
		delete(b.workers, w)
		b.mu.Unlock()
	}()
}

func (w *worker) run() error {
	// Docker's seccomp profile refuses this.
	sharesFS := unix.Unshare(unix.CLONE_FS) != nil
	// Go preempts with this signal. It would abort an injection half-way.
	sys.BlockSignal(unix.SIGURG)
	// A batch thread does not displace the caller that it has just answered. Where
	// the policy or the home cannot be set, the broker is only slower.
	_ = unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_BATCH}, 0)
	if w.home != nil {
		_ = unix.SchedSetaffinity(0, w.home)
	}

	c := &call{worker: w, caller: &pathguard.Caller{SharesFS: sharesFS}}
	defer c.caller.Close()
	for n := new(notification); ; {
		if err := w.listener.receive(n); errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EINTR) {
			continue // the caller was interrupted or killed first
		} else if err != nil {
			return err
		} else if int(n.thread) == w.installer {
			return fmt.Errorf("init trapped itself in system call %d", n.call)
		}
		w.idle.Add(-1)
		c.answer(c.handle(n))
		if w.idle.Add(1) > w.keep && w.home == nil {
			w.idle.Add(-1)
			return nil
		}
	}
}

type outcome struct {
	result
	err error
}

func (c *call) handle(n *notification) (out outcome) {
	c.id = n.id
	trap := c.traps[n.call]
	if trap == nil {
		return outcome{err: unix.ENOSYS}
	}
	c.begin(n)
	defer func() { out.err = c.end(out.err) }()
	var once []pathguard.Opening
	for guard, round := c.overseer.Guard(), 0; ; round++ {
		c.guard = guard.For(int(n.thread))
		if err := c.decode(n, trap); err != nil {
			return outcome{err: err}
		}
		c.guard.Settle()
		out.result, out.err = c.perform(trap.Op)
		refusal, refused := errors.AsType[*pathguard.Refusal](out.err)
		if !refused || round == maxRounds {
			return out
		}
		if guard, once = c.overseer.Refused(refusal, once); guard == nil {
			return out
		}
	}
}

func (c *call) answer(out outcome) {
	loan := c.loans.of(c.from.Untrusted)
	loan.outlast(lent)
	reply := response{id: c.id}
	switch {
	case out.err != nil:
	case out.kind == proceed:
		reply.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	case out.kind == succeeded:
		reply.value = out.value
	case out.kind != give && loan.begin(c.id, out.kind):
		_, out.err = c.listener.inject(c.id, out.fd, out.closeOnExec, true)
		unix.Close(out.fd)
		if loan.end(); out.err == nil {
			return
		}
	default:
		var number int
		number, out.err = c.listener.inject(c.id, out.fd, out.closeOnExec, false)
		unix.Close(out.fd)
		reply.value = int64(number)
	}
	if out.err != nil {
		reply.value, reply.errno = 0, -int32(sys.Errno(out.err))
	}
	c.listener.respond(reply)
}
