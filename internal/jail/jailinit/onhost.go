package jailinit

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"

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
	if !s.sharesHost {
		return unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0)
	}
	own, err := newKiller()
	if err == nil {
		s.killer, err = newKiller()
	}
	if err != nil {
		return fmt.Errorf("open /proc: %w", err)
	}
	go own.standGuard(s.conn.FD)
	return errors.Join(
		unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGCONT), 0, 0, 0), // init may have been stopped
		// The lock on the private folder has come through an exec, and must not reach a command.
		unix.CloseRange(3, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC))
}

// outliveTerminal keeps the terminal's signals from ending init before it has ended the jail: the
// supervisor's death hangs the terminal up. The kernel does this for the first process of a namespace.
func (s *server) outliveTerminal() {
	if s.sharesHost {
		signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT) // commands would inherit Ignore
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
