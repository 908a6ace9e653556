package jail

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/limits"
	"supervisor/internal/sys"
)

// Containerd is the way to a daemon: supervisor-containerd, which links the client.
type Containerd struct {
	// Program returns the path to run it by.
	Program func() (string, error)
	Env     []string
	// Open has no image.
	Open wire.Open
}

// A tender is one process of supervisor-containerd. It sees a container through its life and
// removes it, also when the supervisor is killed. It implements Init and Remounter.
type tender struct {
	daemon Containerd
	conn   wire.Conn[wire.Order, wire.Report]
	// socket is the supervisor's end of init's, or -1.
	socket int
	// overflow explains the death of an init whose container's memory is bounded.
	overflow error

	asking  sync.Mutex
	reports chan *wire.Report
	// ended is closed when the process is gone, and failure is set.
	ended   chan struct{}
	failure error
}

// Launch finds or pulls an image, and returns its variables with a jail that waits for Build.
func (c Containerd) Launch(program, image string) (*Jail, []string, error) {
	init, err := sys.Open(unix.AT_FDCWD, program, unix.O_RDONLY, 0, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the supervisor's program: %w", err)
	}
	defer unix.Close(init)
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	defer unix.Close(pair[1])
	t, report, err := c.open(image, pair[0], init, pair[1])
	if err != nil {
		unix.Close(pair[0])
		return nil, nil, err
	}
	return Attach(pair[0], t), report.Variables, nil
}

// Tidy removes what dead supervisors have left, and returns the daemon's version.
func (c Containerd) Tidy() (string, error) {
	t, report, err := c.open("", -1)
	if err != nil {
		return "", err
	}
	t.Wait()
	return report.Version, t.failure
}

func (c Containerd) open(image string, socket int, descriptors ...int) (*tender, *wire.Report, error) {
	program, err := c.Program()
	if err != nil {
		return nil, nil, err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	t := &tender{daemon: c, socket: socket, reports: make(chan *wire.Report, 1), ended: make(chan struct{})}
	t.conn.FD = pair[0]
	// In a session of its own, no signal to the supervisor's group keeps it from cleaning up.
	pid, err := syscall.ForkExec(program, []string{wire.TenderName}, &syscall.ProcAttr{
		Dir: "/", Env: c.Env, Files: []uintptr{uintptr(pair[1]), uintptr(unix.Stderr), uintptr(unix.Stderr)}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	unix.Close(pair[1])
	if err != nil {
		t.conn.Close()
		return nil, nil, fmt.Errorf("cannot start %s: %w; install it beside the supervisor with \"make install\"", wire.TenderName, err)
	}
	go t.listen(pid)
	open := c.Open
	open.Image = image
	report, err := t.ask(&wire.Order{Open: &open}, descriptors...)
	if err != nil {
		t.Wait()
	}
	return t, report, err
}

func (t *tender) listen(pid int) {
	defer close(t.ended)
	for report, _, err := t.conn.Receive(); err == nil; report, _, err = t.conn.Receive() {
		if report.Failed != nil {
			t.failure = errors.New(*report.Failed)
		} else {
			t.reports <- report
		}
	}
	if status := sys.Reap(pid); status.Exited() && status.ExitStatus() == 0 {
		return
	}
	t.failure = cmp.Or(t.failure, errors.New(wire.TenderName+" ended unexpectedly, and the jail with it; start again, with all programs from one build"))
	if t.socket >= 0 {
		_ = unix.Shutdown(t.socket, unix.SHUT_RDWR) // init may be gone already
		_, _ = t.daemon.Tidy()                      // failing that, the next start does it
	}
}

func (t *tender) ask(order *wire.Order, descriptors ...int) (*wire.Report, error) {
	t.asking.Lock()
	defer t.asking.Unlock()
	_ = t.conn.Send(order, descriptors...) // one that is gone has ended
	select {
	case report := <-t.reports:
		return report, nil
	case <-t.ended:
		return nil, cmp.Or(t.failure, errors.New("the jail has ended"))
	}
}

// Prepare does not wait for the container. If it cannot start, init's socket closes, and cause says why.
func (t *tender) Prepare(p *plan.Plan) error {
	if l := p.Limits.Get(limits.Jail, limits.Memory); l.IsSet() {
		t.overflow = fmt.Errorf("the jail ended unexpectedly, probably by %s (%s), which in a container also counts the files in /tmp and home; "+
			"to allow more, raise it there", l, l.Origin)
	}
	as, _ := p.Identity()
	_ = t.conn.Send(&wire.Order{Start: &wire.Start{As: as, Sources: plan.Sources(p.Mounts), Limits: p.Limits}}) // likewise
	return nil
}

func (t *tender) Remount(change *plan.Remount) ([]string, error) {
	report, err := t.ask(&wire.Order{Remount: change})
	if err != nil {
		return nil, err
	}
	return report.Remounted, nil
}

// Kill has nothing to add: the process kills a stuck init itself, since the supervisor may be dead.
func (t *tender) Kill() {}

func (t *tender) Wait() {
	_ = unix.Shutdown(t.conn.FD, unix.SHUT_WR) // it may be gone already
	<-t.ended
	t.conn.Close()
}

// cause says why init's socket has closed, or is nil if nothing is known.
func (t *tender) cause() error {
	<-t.ended
	return cmp.Or(t.failure, t.overflow)
}
