package jailinit

import (
	"golang.org/x/sys/unix"
)

// connectOnHost makes init the reaper of all that it starts, as the first process of a PID namespace is by birth.
func connectOnHost() (int, error) {
	if _, err := unix.GetsockoptInt(unix.Stdin, unix.SOL_SOCKET, unix.SO_TYPE); err != nil {
		return -1, errNotStarted
	}
	return unix.Stdin, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}
