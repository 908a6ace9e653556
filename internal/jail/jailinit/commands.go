package jailinit

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/wire"
)

// A command is a call's first process. It is remembered until nothing that it started is left.
type command struct {
	call   uint64
	pid    int
	cell   *cell
	last   bool
	exited bool
	limited
}

func (c *command) signal(signal wire.Signal) {
	// A shell may have moved itself to another group. Neither call matters once it is dead.
	if !signal.Group || unix.Kill(-c.pid, signal.Number) != nil {
		_ = unix.Kill(c.pid, signal.Number)
	}
}

func (s *server) spawn(call uint64, spawn *wire.Spawn, descriptors []int) {
	notStarted := func(errno unix.Errno, err error) {
		s.send(&wire.Event{Call: call, NotStarted: &wire.NotStarted{Errno: errno, Message: err.Error()}})
	}
	descriptors, door := cutDoor(spawn, descriptors)
	if spawn.Last && s.sharesHost {
		s.keepStreams(descriptors)
	}
	attributes := &syscall.ProcAttr{Env: spawn.Env, Sys: &syscall.SysProcAttr{Setpgid: true}}
	var master []int
	var onTerminal []int
	if t := spawn.Terminal; t != nil {
		fd, err := s.openTerminal(t)
		if err != nil {
			notStarted(0, err)
			return
		}
		defer unix.Close(fd)
		master, onTerminal = []int{fd}, t.Streams
		attributes.Sys.Foreground, attributes.Sys.Ctty = t.Foreground, s.terminal
	}
	for stream := range 3 {
		switch {
		case slices.Contains(onTerminal, stream):
			attributes.Files = append(attributes.Files, uintptr(s.terminal))
		case len(descriptors) == 0 || len(spawn.Args) == 0:
			notStarted(0, errors.New("the request lacks a command or a standard stream"))
			return
		default:
			attributes.Files, descriptors = append(attributes.Files, uintptr(descriptors[0])), descriptors[1:]
		}
	}
	cell, err := s.takeCell(spawn.Mode)
	if err != nil {
		notStarted(0, err)
		return
	}
	c := &command{call: call, cell: cell, last: spawn.Last}
	cell.begin(call, spawn, cell.owns)
	if spawn.Last && !s.sharesHost {
		// No other process exists that could stall this fork, so init can be trusted
		// to see the supervisor's death by itself, and to clean up first.
		_ = unix.Prctl(unix.PR_SET_PDEATHSIG, 0, 0, 0, 0) // zero is always valid
	}
	s.forking.Store(true)
	err = s.startLimited(c, spawn.Args, attributes, door)
	s.forking.Store(false)
	if err != nil {
		s.free = append(s.free, cell)
		errno, _ := errors.AsType[unix.Errno](err)
		notStarted(errno, err)
		return
	}
	s.calls[call], s.running[c.pid] = c, c
	s.send(&wire.Event{Call: call, Started: &struct{}{}}, master...)
	select {
	case s.children <- struct{}{}:
	default:
	}
}

// execute finds and starts a program as a shell would.
func execute(args []string, attributes *syscall.ProcAttr) (int, error) {
	program, err := lookPath(args[0], attributes)
	if err != nil {
		return 0, err
	}
	pid, err := syscall.ForkExec(program, args, attributes)
	if errors.Is(err, unix.ENOEXEC) {
		return syscall.ForkExec("/bin/sh", slices.Concat([]string{"sh", program}, args[1:]), attributes)
	}
	return pid, err
}

func lookPath(name string, attributes *syscall.ProcAttr) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	search := ""
	for _, variable := range attributes.Env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			search = value
		}
	}
	failure := unix.ENOENT
	for folder := range strings.SplitSeq(search, ":") {
		program := cmp.Or(folder, ".") + "/" + name
		var st unix.Stat_t
		if unix.Stat(program, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
			continue
		}
		if unix.Access(program, unix.X_OK) == nil {
			return program, nil
		}
		failure = unix.EACCES
	}
	return "", failure
}

// reap waits for every process that ends, orphans too.
func (s *server) reap() {
	for range s.children {
		for {
			var status unix.WaitStatus
			pid, err := unix.Wait4(-1, &status, unix.WUNTRACED|unix.WALL, nil)
			if errors.Is(err, unix.ECHILD) {
				break
			}
			// A fork waits for its child's exec, so a command that stops that child would stall init.
			if err == nil && status.Stopped() && status.StopSignal() != unix.SIGTRAP && s.forking.Load() {
				unstall(pid)
			} else if err == nil {
				s.reaped(pid, status)
			}
		}
	}
}

func (s *server) reaped(pid int, status unix.WaitStatus) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.running[pid]
	if c == nil {
		return
	}
	if status.Stopped() && c.held {
		c.letGo()
		return
	}
	if status.Stopped() {
		s.send(&wire.Event{Call: c.call, Stopped: new(status.StopSignal())})
		return
	}
	exited := &wire.Event{Call: c.call, Exited: &status, Hit: s.blame(c, status)}
	if c.last {
		s.end(exited)
	}
	s.guard.Settle()
	s.send(exited)
	c.exited = true
	delete(s.running, pid)
	s.release(c)
}
