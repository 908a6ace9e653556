package sys

import (
	"bytes"
	"strconv"

	"golang.org/x/sys/unix"
)

// Status is the text of /proc/PID/status.
type Status []byte

// OpenStatus opens the status of a thread.
func OpenStatus(thread int) (int, error) {
	return Open(unix.AT_FDCWD, "/proc/"+strconv.Itoa(thread)+"/status", unix.O_RDONLY, 0, 0)
}

// Number returns a field written in the given base. A process cannot forge one:
// the kernel escapes newlines in its name.
func (s Status) Number(field string, base int) (uint64, error) {
	_, rest, _ := bytes.Cut(s, []byte("\n"+field+":\t"))
	value, _, whole := bytes.Cut(rest, []byte("\n"))
	n, err := strconv.ParseUint(string(value), base, 64)
	if err != nil || !whole {
		return 0, unix.ESRCH
	}
	return n, nil
}

// Borrow duplicates descriptor fd of the process pid.
func Borrow(pid, fd int) (int, error) {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(pidfd)
	return unix.PidfdGetfd(pidfd, fd, 0)
}
