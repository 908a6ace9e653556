package jailinit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/limits"
	"supervisor/internal/sys"
)

// limiter is the server's state for limits. The server's mutex guards it.
type limiter struct {
	limits.Watch
	looking bool
}

func newLimiter(jail *plan.Jail) limiter {
	return limiter{Watch: limits.Watch{Limits: jail.Limits, OwnUsers: jail.Backend == plan.Namespace, Started: time.Now()}}
}

// limited is a command's state for limits.
type limited struct {
	started time.Time
	held    bool
	hit     *limits.Hit
}

// startLimited starts a command under its limits, and in the cgroup behind door if there is one.
//
// Invariant: no instruction of a command runs before its limits bind, and none binds init. Go runs no
// code of ours between fork and exec, so the child is traced, which holds it at the end of its exec.
func (s *server) startLimited(c *command, args []string, attributes *syscall.ProcAttr, door []int) (err error) {
	if hit := s.limiter.Spent(); hit != nil {
		return fmt.Errorf("the jail has used up %s (%s); restart the supervisor, or raise it", hit.Limit, hit.Origin)
	}
	restrains := s.limiter.Restrains() || len(door) > 0
	start := func(held bool) {
		c.started, c.held, attributes.Sys.Ptrace = time.Now(), held, held
		c.cell.do(func() { c.pid, err = execute(args, attributes) })
	}
	if start(restrains); restrains && isRefusal(err) && !c.cell.canTrace() {
		if len(door) > 0 || slices.ContainsFunc(s.limiter.Limits, func(l limits.Limit) bool { return !l.Preset }) {
			return errors.New("cannot hold the command until its limits bind, since ptrace is refused; " +
				"run the supervisor outside any debugger or outer sandbox")
		}
		start(false) // the watch enforces the preset's cap by itself
	}
	if err != nil {
		return err
	}
	if err = s.limiter.Restrain(c.pid); err == nil && len(door) > 0 {
		err = sys.WriteAll(door[0], []byte(strconv.Itoa(c.pid)))
	}
	if err != nil && c.held {
		_ = unix.Kill(c.pid, unix.SIGKILL) // it may be dead
		return errors.New("cannot put the command under its limits: " + err.Error())
	}
	s.lookLater(s.limiter.Pause())
	return nil
}

// isRefusal knows the errors that a tracer, AppArmor, SELinux and seccomp filters give.
func isRefusal(err error) bool {
	return errors.Is(err, unix.EPERM) || errors.Is(err, unix.EACCES) || errors.Is(err, unix.ENOSYS)
}

// canTrace tells a refusal of ptrace from a failure of exec, since each can give the other's error.
func (c *cell) canTrace() (can bool) {
	c.do(func() {
		_, err := syscall.ForkExec("", nil, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Ptrace: true}})
		can = errors.Is(err, unix.ENOENT)
	})
	return can
}

// letGo ends the hold, at the command's first stop. Only the thread that forked it can.
func (c *command) letGo() {
	c.held = false
	c.cell.do(func() { _ = unix.PtraceDetach(c.pid) }) // it may have been killed since
}

// unstall ends a stop that may keep a fork waiting. Nothing but its death moves a child that is traced already.
func unstall(pid int) {
	signal := unix.SIGCONT
	if tracer, _ := sys.StatusOf(pid).Number("TracerPid", 10); tracer != 0 && unix.Tgkill(unix.Getpid(), int(tracer), 0) == nil {
		signal = unix.SIGKILL
	}
	_ = unix.Kill(pid, signal) // it may have been killed since
}

// blame returns the limit that a command has failed of, if any.
func (s *server) blame(c *command, status unix.WaitStatus) *limits.Hit {
	switch {
	case status == 0:
		return nil
	case c.hit != nil:
		return c.hit
	}
	return s.limiter.Blame(status, c.members)
}

func (s *server) lookLater(pause time.Duration) {
	if pause > 0 && !s.limiter.looking {
		s.limiter.looking = true
		time.AfterFunc(pause, s.look)
	}
}

// look ends the commands that have passed a limit. It repeats while any process lives, and
// lets go of the mutex while it measures.
func (s *server) look() {
	const idleShare = 10 // of the time, however many processes there are
	began, samples := time.Now(), s.limiter.Samples()
	var commands []*command
	var watched []*limits.Command
	s.mu.Lock()
	for _, c := range s.calls {
		w := &limits.Command{Started: c.started}
		if samples {
			w.Members = c.members()
		}
		commands, watched = append(commands, c), append(watched, w)
	}
	s.mu.Unlock()
	s.limiter.Look(watched)
	pause := min(max(s.limiter.Pause(), idleShare*time.Since(began)), time.Second)

	s.mu.Lock()
	defer s.mu.Unlock()
	for i, c := range commands {
		hit := watched[i].Hit
		if s.calls[c.call] != c {
			continue
		}
		if hit != nil {
			c.hit = cmp.Or(c.hit, hit)
			c.killAll()
		}
		if c.exited && (hit != nil || (samples && len(watched[i].Members) == 0)) {
			s.release(c)
		}
	}
	if s.limiter.looking = false; !isAlone() {
		s.lookLater(pause)
	}
}

// isAlone reports whether init has no child, and so the jail no other process.
func isAlone() bool {
	var info unix.Siginfo
	return errors.Is(unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil), unix.ECHILD)
}

// cutDoor parts a spawn's streams from the way into its cgroup, which follows them if there is one.
func cutDoor(spawn *wire.Spawn, descriptors []int) (streams, door []int) {
	count := 3
	if spawn.Terminal != nil {
		count -= len(spawn.Terminal.Streams)
	}
	count = min(max(count, 0), len(descriptors))
	return descriptors[:count], descriptors[count:]
}
