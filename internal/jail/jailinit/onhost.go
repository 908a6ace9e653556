package jailinit

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// connectOnHost makes init the reaper of all that it starts, as the first process of a PID namespace is by birth.
func connectOnHost() (int, error) {
	if _, err := unix.GetsockoptInt(unix.Stdin, unix.SOL_SOCKET, unix.SO_TYPE); err != nil {
		return -1, errNotStarted
	}
	return unix.Stdin, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// followSupervisor ends the jail with the supervisor even if the request loop is stuck. In a PID
// namespace, init's death is the end of all. On the host, init must live to kill the others.
func (s *server) followSupervisor() error {
	if s.folder == "" {
		return unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0)
	}
	go func() {
		for hangUp := []unix.PollFd{{Fd: int32(s.conn.FD)}}; hangUp[0].Revents == 0; {
			_, _ = unix.Poll(hangUp, -1) // only a signal ends it early
		}
		s.end(nil)
	}()
	// The lock on the private folder has come through an exec, and must not reach a command.
	return unix.CloseRange(3, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC)
}

// killDescendants returns when init has no child left. Orphans become its children, so it has no descendant then.
func killDescendants() {
	for {
		pid, err := unix.Wait4(-1, nil, unix.WNOHANG|unix.WALL, nil)
		if errors.Is(err, unix.ECHILD) {
			return
		} else if pid > 0 {
			continue
		}
		for _, pid := range sys.Descendants() {
			// A whole group is killed in one step, however fast its members fork.
			if group, err := unix.Getpgid(pid); err == nil && group != unix.Getpid() && sys.IsDescendant(pid) {
				_, _ = unix.Kill(-group, unix.SIGKILL), unix.Kill(pid, unix.SIGKILL) // it may have ended
			} else if err == nil && group == unix.Getpid() { // it is being born
				_ = unix.Kill(pid, unix.SIGKILL)
			}
		}
		time.Sleep(100 * time.Microsecond)
	}
}

// keepStreams copies a command's standard streams if the guard could not fetch them later.
func (s *server) keepStreams(streams []int) {
	if fd, err := sys.Borrow(unix.Getpid(), unix.Stderr); err == nil {
		unix.Close(fd)
		return
	}
	var kept []int
	for _, stream := range slices.Backward(streams) { // one that can be written comes first
		if fd, err := unix.FcntlInt(uintptr(stream), unix.F_DUPFD_CLOEXEC, 0); err == nil {
			kept = append(kept, fd)
		}
	}
	s.guard.KeepStreams(kept)
}
