package jail

import (
	"errors"
	"fmt"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/floor"
	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
)

// Lend puts the rules for a part of the host in force. That must come before its mount.
func (j *Jail) Lend(loan pathguard.Loan) error { return j.await(&wire.Request{Lend: &loan}) }

// Revoke takes openings from what is left of a call, or with zero from every call.
func (j *Jail) Revoke(call uint64, openings []pathguard.Opening) {
	_ = j.await(&wire.Request{Revoke: &wire.Revoke{Call: call, Openings: openings}}) // a jail that has ended has none
}

// Answer lets a system call go on that was held for a question.
func (j *Jail) Answer(answer *wire.Answer) { j.send(&wire.Request{Answer: answer}) }

// A Remounter is an Init whose jail can borrow parts of the host as mounts.
type Remounter interface {
	Remount(*plan.Remount) ([]string, error)
}

// Remount has a helper change the jail's mounts, which init has no right to do. It returns
// a message, empty for success, for each of the steps.
//
// Precondition: the jail was planned to borrow, and Lend has returned.
func (j *Jail) Remount(change *plan.Remount) ([]string, error) {
	if init, ok := j.init.(Remounter); ok {
		return init.Remount(change)
	}
	return nil, errors.New("this backend cannot mount into a running jail")
}

func (c *child) Remount(change *plan.Remount) ([]string, error) {
	init, err := c.handle()
	if err != nil {
		return nil, err
	}
	defer unix.Close(init)
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	conn := &wire.Conn[plan.Remount, []string]{FD: pair[0]}
	pid, err := startLender(c.program, init, pair[1])
	unix.Close(pair[1])
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("cannot start the helper that mounts it: %w", err)
	}
	_ = conn.Send(change, init) // a helper that is gone gives no answer either
	messages, _, err := conn.Receive()
	conn.Close()
	status := sys.Reap(pid)
	if err != nil || len(*messages) != change.Steps() {
		return nil, fmt.Errorf("the helper that mounts it cannot join the jail: %w", unix.Errno(status.ExitStatus()))
	}
	return *messages, nil
}

// A step is a system call with its arguments.
type step [4]uintptr

// startLender runs the supervisor's program in init's user namespace, with socket as its
// standard input. Only a process with one thread can join that, and neither a Go program
// nor syscall.ForkExec offers one. If a step fails, the child exits with its errno.
func startLender(program string, init, socket int) (int, error) {
	path, err := syscall.BytePtrFromString(program)
	if err != nil {
		return 0, err
	}
	args, env := &[2]*byte{unsafe.StringData(wire.LenderName + "\x00")}, new([1]*byte)
	header, sets := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, new([2]unix.CapUserData)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	address := func(p unsafe.Pointer) uintptr {
		pinner.Pin(p)
		return uintptr(p)
	}
	steps := []step{
		{unix.SYS_DUP3, uintptr(socket), 0},
		{unix.SYS_SETNS, uintptr(init), unix.CLONE_NEWUSER},
		{unix.SYS_CAPSET, address(unsafe.Pointer(header)), address(unsafe.Pointer(sets))},
	}
	for _, capability := range floor.LenderCapabilities {
		sets[0].Permitted |= 1 << capability
		steps = append(steps, step{unix.SYS_PRCTL, unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, capability})
	}
	sets[0].Effective, sets[0].Inheritable = sets[0].Permitted, sets[0].Permitted
	steps = append(steps, step{unix.SYS_EXECVE, address(unsafe.Pointer(path)), address(unsafe.Pointer(args)), address(unsafe.Pointer(env))})

	// No handler of Go's may run in the child, which has none of the runtime's other threads.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	all, old := unix.Sigset_t{Val: [16]uint64{^uint64(0)}}, new(unix.Sigset_t)
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &all, old); err != nil {
		return 0, err
	}
	pid, errno := forkAndDo(steps)
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, old, nil) // it has just worked
	if errno != 0 {
		return 0, errno
	}
	return int(pid), nil
}

// forkAndDo returns only in the parent. The child must never enter the runtime, so
// nothing here may grow the stack, allocate or be instrumented.
//
//go:nosplit
//go:norace
func forkAndDo(steps []step) (pid uintptr, errno syscall.Errno) {
	if pid, _, errno = syscall.RawSyscall6(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0, 0, 0, 0); errno != 0 || pid != 0 {
		return pid, errno
	}
	for i := 0; i < len(steps) && errno == 0; i++ {
		_, _, errno = syscall.RawSyscall6(steps[i][0], steps[i][1], steps[i][2], steps[i][3], 0, 0, 0)
	}
	for {
		_, _, _ = syscall.RawSyscall6(unix.SYS_EXIT_GROUP, uintptr(errno), 0, 0, 0, 0, 0)
	}
}
