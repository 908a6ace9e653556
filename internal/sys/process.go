package sys

import (
	"bytes"
	"errors"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Stat is a part of /proc/PID/stat.
type Stat struct {
	Parent, Group          int
	Threads, ResidentPages int64
	// CPUTime includes the children that the process has waited for.
	CPUTime time.Duration
	// Start counts clock ticks since the boot.
	Start uint64
	// IsZombie says that all its threads have exited. The kernel calls it one as soon as the first has.
	IsZombie bool
}

// StatOf reports false for a process that is gone.
func StatOf(pid int) (Stat, bool) {
	// These are positions after the name, in proc_pid_stat(5).
	const state, parent, group, times, threads, start, resident = 0, 1, 2, 11, 17, 19, 21
	const tick = 10 * time.Millisecond
	text, _ := ReadFile(unix.AT_FDCWD, "/proc/"+strconv.Itoa(pid)+"/stat", 0, 4096) // without it there are no fields
	fields := bytes.Fields(text[bytes.LastIndexByte(text, ')')+1:])
	if len(fields) <= resident {
		return Stat{}, false
	}
	number := func(field int) int64 {
		n, _ := strconv.ParseInt(string(fields[field]), 10, 64) // the kernel wrote it
		return n
	}
	return Stat{
		Parent: int(number(parent)), Group: int(number(group)), Threads: number(threads), ResidentPages: number(resident),
		CPUTime: tick * time.Duration(number(times)+number(times+1)+number(times+2)+number(times+3)),
		Start:   uint64(number(start)), IsZombie: string(fields[state]) == "Z" && number(threads) <= 1,
	}, true
}

// Status is the text of /proc/PID/status.
type Status []byte

// OpenStatus opens the status of a thread.
func OpenStatus(thread int) (int, error) {
	return Open(unix.AT_FDCWD, "/proc/"+strconv.Itoa(thread)+"/status", unix.O_RDONLY, 0, 0)
}

// StatusOf is empty for a process that is gone.
func StatusOf(pid int) Status {
	text, _ := ReadFile(unix.AT_FDCWD, "/proc/"+strconv.Itoa(pid)+"/status", 0, 1<<20)
	return text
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

// Reap waits for a child to end.
func Reap(pid int) (status unix.WaitStatus) {
	for {
		if _, err := unix.Wait4(pid, &status, 0, nil); !errors.Is(err, unix.EINTR) {
			return status
		}
	}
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
