package jailinit

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// graceSeconds is how long init may clean up after the supervisor's death. The next jail removes the rest.
const graceSeconds = 5

// A killer ends the processes of a jail that shares the host. It serves one thread.
//
// Invariant: its methods need nothing of Go's runtime, neither memory nor a larger stack nor a turn of the
// scheduler. So they work in an init whose collector has stopped every other goroutine for good.
type killer struct {
	proc int
	// entries is small, so that a process is killed soon after it was listed.
	entries [512]byte
	info    unix.Siginfo
	pause   unix.Timespec
	hangUp  unix.PollFd
}

func newKiller() (*killer, error) {
	proc, err := sys.Open(unix.AT_FDCWD, "/proc", unix.O_RDONLY|unix.O_DIRECTORY, 0, 0)
	return &killer{proc: proc}, err
}

// enterSyscall lets Go's scheduler and collector go on without this thread, and the thread without them.
//
//go:linkname enterSyscall runtime.entersyscall
func enterSyscall()

// standGuard waits until the other end of socket is closed, and then ends the jail, whatever state init is in.
//
//go:nosplit
//go:norace
func (k *killer) standGuard(socket int) {
	k.hangUp.Fd = int32(socket)
	enterSyscall()
	for k.hangUp.Revents == 0 {
		raw(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&k.hangUp)), 1, 0, 0)
	}
	k.killAll()
	k.sleep(graceSeconds, 0)
	k.killAll()
	raw(unix.SYS_EXIT_GROUP, 1, 0, 0, 0)
}

// killAll returns when init has no child left. Orphans become its children, so it has no descendant then.
//
//go:nosplit
//go:norace
func (k *killer) killAll() {
	for {
		switch raw(unix.SYS_WAIT4, ^uintptr(0), 0, unix.WNOHANG|unix.WALL, 0) {
		case -int(unix.ECHILD):
			return
		case 0:
			k.killChildren()
			k.sleep(0, 100_000)
		}
	}
}

//go:nosplit
//go:norace
func (k *killer) killChildren() {
	const lengthAt, nameAt = 16, 19 // struct linux_dirent64
	raw(unix.SYS_LSEEK, uintptr(k.proc), 0, unix.SEEK_SET, 0)
	for size := 1; size > 0; {
		size = raw(unix.SYS_GETDENTS64, uintptr(k.proc), uintptr(unsafe.Pointer(&k.entries)), uintptr(len(k.entries)), 0)
		for at := 0; at < size; at += int(*(*uint16)(unsafe.Pointer(&k.entries[at+lengthAt]))) {
			pid := 0
			for digit := at + nameAt; k.entries[digit]-'0' <= 9; digit++ {
				pid = 10*pid + int(k.entries[digit]-'0')
			}
			const onlyLook = unix.WEXITED | unix.WNOHANG | unix.WNOWAIT | unix.WALL
			if pid == 0 || raw(unix.SYS_WAITID, unix.P_PID, uintptr(pid), uintptr(unsafe.Pointer(&k.info)), onlyLook) != 0 {
				continue // it is no child
			}
			// A whole group is killed in one step, however fast its members fork. One that is being born is in init's.
			if group := raw(unix.SYS_GETPGID, uintptr(pid), 0, 0, 0); group > 1 && group != raw(unix.SYS_GETPGID, 0, 0, 0, 0) {
				raw(unix.SYS_KILL, uintptr(-group), uintptr(unix.SIGKILL), 0, 0)
			}
			raw(unix.SYS_KILL, uintptr(pid), uintptr(unix.SIGKILL), 0, 0)
		}
	}
}

//go:nosplit
//go:norace
func (k *killer) sleep(seconds, nanoseconds int64) {
	k.pause = unix.Timespec{Sec: seconds, Nsec: nanoseconds}
	for left := uintptr(unsafe.Pointer(&k.pause)); raw(unix.SYS_NANOSLEEP, left, left, 0, 0) == -int(unix.EINTR); {
		continue
	}
}

// raw returns a call's result, or its error number negated. Pointers must lead into a killer, which is on the heap.
//
//go:nosplit
//go:norace
func raw(call, a, b, c, d uintptr) int {
	result, _, errno := syscall.RawSyscall6(call, a, b, c, d, 0, 0)
	if errno != 0 {
		return -int(errno)
	}
	return int(result)
}
