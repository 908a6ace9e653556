package jailinit

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/wire"
	"supervisor/internal/sys"
)

// inspect fails with EACCES unless the calling thread may inspect the process.
func inspect(pid int) error {
	var target [1]byte
	_, err := unix.Readlink("/proc/"+strconv.Itoa(pid)+"/ns/pid", target[:])
	return err
}

// owns reports whether a process was started from this cell.
func (c *cell) owns(pid int) (owned bool) {
	c.do(func() { owned = inspect(pid) == nil })
	return owned
}

// processes returns those of the jail that the calling thread may inspect, and those that it may not.
// Where init is not PID 1, descendants says which of the latter are the jail's.
func processes(descendants []int) (open, closed []int) {
	self := unix.Getpid()
	isInJail := func(pid int) bool { return self == 1 || slices.Contains(descendants, pid) }
	sys.EachProcess(func(pid int) {
		switch err := inspect(pid); {
		case pid == self, err != nil && !isInJail(pid):
		case errors.Is(err, unix.EACCES):
			closed = append(closed, pid)
		default:
			open = append(open, pid)
		}
	})
	return open, closed
}

// members returns the processes that a command started. Landlock lets its cell's thread
// inspect exactly those. No thread can inspect one that runs an unreadable program, so
// that counts for every command that is older.
func (c *command) members() (pids []int) {
	var others, descendants []int
	if unix.Getpid() != 1 {
		descendants = sys.Descendants() // not on the cell's thread, whose opens the broker would judge as the command's
	}
	c.cell.do(func() { pids, others = processes(descendants) })
	// Nor this: kill can be a trapped call there, and Go makes it without letting its collector, and so the broker, go on.
	if pids = slices.DeleteFunc(pids, func(pid int) bool { return unix.Kill(pid, 0) != nil }); len(others) == 0 {
		return pids
	}
	_, opaque := processes(descendants)
	return append(pids, slices.DeleteFunc(opaque, func(pid int) bool { return pid < c.pid || !isRunning(pid) })...)
}

// isRunning is false for a zombie, which can be closed to inspection too.
func isRunning(pid int) bool {
	kin, exists := sys.KinOf(pid)
	return exists && !kin.IsZombie
}

// killAll kills what the command started. A killed process cannot fork, so a pass
// that finds nobody new has found everybody.
func (c *command) killAll() {
	killed := map[int]bool{}
	for found := true; found; {
		found = false
		for _, pid := range c.members() {
			if !killed[pid] {
				found, killed[pid] = true, true
				_ = unix.Kill(pid, unix.SIGKILL) // it may have exited
			}
		}
	}
}

// stop asks all that a call started to end, and kills what is left after the grace period.
func (s *server) stop(call uint64, request wire.Stop) {
	each := func(do func(*command)) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if c := s.calls[request.Call]; c != nil {
			do(c)
		}
	}
	each(func(c *command) {
		for _, pid := range c.members() {
			_, _ = unix.Kill(pid, unix.SIGTERM), unix.Kill(pid, unix.SIGCONT) // it may have exited
		}
	})
	for deadline, left := time.Now().Add(request.Grace), true; left && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
		left = false
		each(func(c *command) { left = slices.ContainsFunc(c.members(), isRunning) })
	}
	each((*command).killAll)
	s.done(call)
}
