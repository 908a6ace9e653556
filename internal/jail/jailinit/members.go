package jailinit

import (
	"errors"
	"slices"
	"strconv"
	"sync"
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

// members returns the processes that a command started. Landlock lets its cell's thread
// inspect exactly those. No thread can inspect one that runs an unreadable program, so
// that counts for every command that is older.
func (c *command) members() (pids []int) {
	self, descendants := unix.Getpid(), sync.OnceValue(sys.Descendants)
	isInJail := func(pid int) bool { return self == 1 || slices.Contains(descendants(), pid) }
	var all []int
	sys.EachProcess(func(pid int) { all = append(all, pid) })
	errs := make([]error, len(all))
	c.cell.do(func() {
		for i, pid := range all {
			errs[i] = inspect(pid)
		}
	})
	for i, pid := range all {
		isMember := false
		switch err := errs[i]; {
		case pid == self:
		case errors.Is(err, unix.EACCES):
			isMember = pid >= c.pid && errors.Is(inspect(pid), unix.EACCES) && isInJail(pid) && isRunning(pid)
		default:
			isMember = (err == nil || isInJail(pid)) && unix.Kill(pid, 0) == nil
		}
		if isMember {
			pids = append(pids, pid)
		}
	}
	return pids
}

// isRunning is false for a zombie, which can be closed to inspection too.
func isRunning(pid int) bool {
	stat, exists := sys.StatOf(pid)
	return exists && !stat.IsZombie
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
