// Package jail is the supervisor's side of a jail: it starts the init on a
// backend, sends it a plan and commands, and ends it.
//
// The packages beneath it hold the parts: plan decides, floor and filter build the
// kernel's walls, broker adds the rules by name, and jailinit runs them.
package jail

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/limits"
	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
)

// Init is a jail's first process, as the backend that started it holds it. Its methods are safe for concurrent use.
type Init interface {
	// Prepare sees the final plan before init does. An error ends the jail.
	Prepare(*plan.Plan) error
	// Kill ends an init that is stuck. It may come at any time, after Wait too.
	Kill()
	// Wait is called once. It returns when init has ended, and nothing of the jail is left.
	Wait()
}

// Attach returns the jail of an init that waits for its plan on the other end of socket, which the jail takes over.
func Attach(socket int, init Init) *Jail {
	j := &Jail{init: init, calls: map[uint64]chan reply{}}
	j.conn.FD = socket
	return j
}

// Jail is a running jail. It is safe for concurrent use.
type Jail struct {
	init    Init
	conn    wire.Conn[wire.Request, wire.Event]
	release func()
	group   *limits.Group
	refused Refused
	closing sync.Once
	touched atomic.Pointer[func([]pathguard.Touch)]
	errands atomic.Pointer[func(*pathguard.Errand) (int, error)]

	// done is closed when the jail has ended and err says why.
	done chan struct{}
	err  error

	mu    sync.Mutex
	next  uint64
	calls map[uint64]chan reply
}

type reply struct {
	*wire.Event
	descriptors []int
}

// Refused receives each refusal with the call that met it, which is zero if unknown.
// The jail waits while it runs. If question is not zero, the system call waits for Answer too.
type Refused func(call uint64, refusal *pathguard.Refusal, question uint64)

// Build has the init build the planned jail. A failure shows in the first call.
func (j *Jail) Build(p *plan.Plan, refused Refused) {
	j.release = p.ClaimCaches()
	j.done, j.refused = make(chan struct{}), refused
	if j.err = p.ClaimState(); j.err == nil {
		j.err = j.init.Prepare(p)
	}
	var setup plan.Jail
	if j.err == nil {
		setup, j.err = j.limit(p)
	}
	if j.err != nil {
		close(j.done)
		return
	}
	j.send(&wire.Request{Setup: &setup})
	go func() {
		j.err = j.listen(refused)
		close(j.done)
	}()
}

// OnTouches names who hears of the jail's changes to its roots. The jail waits while that runs.
func (j *Jail) OnTouches(touched func([]pathguard.Touch)) { j.touched.Store(&touched) }

// Touched reports changes that the jail has made, or that were made for it.
func (j *Jail) Touched(touches []pathguard.Touch) {
	if touched := j.touched.Load(); touched != nil && len(touches) > 0 {
		(*touched)(touches)
	}
}

// send needs no check: a dead init ends listen, which ends every call.
func (j *Jail) send(request *wire.Request, descriptors ...int) {
	_ = j.conn.Send(request, descriptors...)
}

func (j *Jail) listen(refused Refused) error {
	for {
		event, descriptors, err := j.conn.Receive()
		if err == nil {
			j.Touched(event.Touches)
		}
		switch {
		case errors.Is(err, io.EOF):
			if t, ok := j.init.(*tender); ok && t.cause() != nil {
				return t.cause()
			}
			return errors.New("the jail ended unexpectedly; the system may have run out of memory")
		case err != nil:
			return fmt.Errorf("the jail's init sent nonsense: %w", err)
		case event.Failed != nil:
			return explainFailure(*event.Failed)
		case event.Errand != nil:
			go j.runErrand(event.Question, event.Errand)
		case event.Refused != nil:
			refused(event.Call, event.Refused, event.Question)
		default:
			j.deliver(reply{event, descriptors})
			runtime.Gosched() // the caller goes on in this thread, which is awake
		}
	}
}

// replyRoom holds a call's start, its end, and stops that nobody has looked at.
const replyRoom = 8

func (j *Jail) deliver(r reply) {
	j.mu.Lock()
	defer j.mu.Unlock()
	replies := j.calls[r.Call]
	if replies == nil || len(replies) == replyRoom || (r.Stopped != nil && len(replies) == replyRoom-1) {
		sys.CloseAll(r.descriptors)
		return
	}
	replies <- r
	if r.Started == nil && r.Stopped == nil {
		delete(j.calls, r.Call)
	}
}

// Call is one command in a jail.
type Call struct {
	// ID is the number under which its refusals arrive.
	ID uint64
	// Hit is set by Wait, if a limit made the command fail.
	Hit *limits.Hit

	jail    *Jail
	replies chan reply
	member  *limits.Member
}

// NewCall reserves a number, so that the caller is ready for refusals before any can come.
func (j *Jail) NewCall() *Call {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.next++
	c := &Call{ID: j.next, jail: j, replies: make(chan reply, replyRoom)}
	j.calls[c.ID] = c.replies
	return c
}

func (c *Call) next() (reply, error) {
	select {
	case r := <-c.replies:
		return r, nil
	case <-c.jail.done:
		select {
		case r := <-c.replies:
			return r, nil
		default:
			return reply{}, c.jail.err
		}
	}
}

// ExecError says that a program was not found, or could not be executed.
type ExecError struct{ Errno unix.Errno }

func (e *ExecError) Error() string { return e.Errno.Error() }

// Start starts the command on the given standard streams, less those that are on
// its terminal. It returns the terminal's master side, or -1 if it has none.
func (c *Call) Start(spawn *wire.Spawn, streams ...int) (master int, err error) {
	if streams, err = c.admit(streams); err != nil {
		return -1, err
	}
	c.jail.send(&wire.Request{Call: c.ID, Spawn: spawn}, streams...)
	r, err := c.next()
	if err != nil || r.NotStarted != nil {
		c.member.Leave()
	}
	switch {
	case err != nil:
		return -1, err
	case r.NotStarted != nil && r.NotStarted.Errno != 0:
		return -1, &ExecError{r.NotStarted.Errno}
	case r.NotStarted != nil:
		return -1, errors.New(r.NotStarted.Message)
	case len(r.descriptors) > 0:
		return r.descriptors[0], nil
	}
	return -1, nil
}

// Wait returns the command's status as a shell reports it. It calls stopped, unless
// that is nil, whenever a signal stops the command.
func (c *Call) Wait(stopped func(unix.Signal)) (int, error) {
	const signalled = 128
	for {
		r, err := c.next()
		if err == nil && r.Exited != nil {
			c.settle(r)
		}
		switch {
		case err != nil:
			return 0, err
		case r.Exited != nil && r.Exited.Signaled():
			return signalled + int(r.Exited.Signal()), nil
		case r.Exited != nil:
			return r.Exited.ExitStatus(), nil
		case r.Stopped != nil && stopped != nil:
			stopped(*r.Stopped)
		}
	}
}

// Signal sends a signal to the command, or to its whole process group.
func (c *Call) Signal(signal unix.Signal, group bool) {
	c.jail.send(&wire.Request{Call: c.ID, Signal: &wire.Signal{Number: signal, Group: group}})
}

// Continue continues a stopped command, in the foreground of its terminal or not.
func (c *Call) Continue(foreground bool) {
	c.jail.send(&wire.Request{Call: c.ID, Foreground: &foreground})
}

// Kill ends every process that the command started, and no other.
func (c *Call) Kill() { c.jail.send(&wire.Request{Call: c.ID, Kill: &struct{}{}}) }

// Stop is Kill after SIGTERM and a grace period. It returns when that is done, or the jail has ended.
func (c *Call) Stop(grace time.Duration) {
	_ = c.jail.await(&wire.Request{Stop: &wire.Stop{Call: c.ID, Grace: grace}}) // nothing outlives the jail either
}

// await sends a request that is a call of its own, and returns when init has carried it out.
func (j *Jail) await(request *wire.Request) error {
	call := j.NewCall()
	request.Call = call.ID
	j.send(request)
	_, err := call.Wait(nil)
	return err
}

// patience is how long init may take to end by itself.
const patience = 3 * time.Second

// Close ends the jail, and returns once none of its processes is left.
func (j *Jail) Close() {
	j.closing.Do(func() {
		_ = unix.Shutdown(j.conn.FD, unix.SHUT_WR) // init may be gone already
		stuck := time.AfterFunc(patience, j.init.Kill)
		j.init.Wait()
		stuck.Stop()
		j.group.Close()
		if j.done != nil {
			<-j.done
			j.release()
		}
		// A late request must not reach whatever gets this descriptor's number next.
		j.conn.Close()
	})
}
