package jailinit

import (
	"os"
	"os/signal"
	"unsafe"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/broker"
	"supervisor/internal/jail/wire"
	"supervisor/internal/sys"
)

// shield puts init out of the commands' reach. The kernel drops a signal that a
// PID namespace sends to its own init unless there is a handler, and Go installs
// one for nearly all. Commands inherit the default actions too.
func shield() error {
	const lastSignal = 64
	var reset []os.Signal
	for number := unix.Signal(1); number <= lastSignal; number++ {
		switch number {
		case unix.SIGKILL, unix.SIGSTOP, unix.SIGURG, broker.InterruptSignal:
		default:
			reset = append(reset, number)
		}
	}
	// Only this makes Go forget a handler. A new child would otherwise reset SIGCHLD
	// itself, which is a trapped call, while Go holds its scheduler still for the fork.
	signal.Ignore(reset...)
	for _, number := range reset {
		if _, err := sys.SwapAction(number.(unix.Signal), &sys.SigAction{}); err != nil {
			return err
		}
	}
	// Go's handler does nothing for a signal that no channel waits for.
	interrupt, err := sys.SwapAction(broker.InterruptSignal, nil)
	if err != nil {
		return err
	}
	interrupt.Flags &^= sys.SARestart
	if _, err := sys.SwapAction(broker.InterruptSignal, &interrupt); err != nil {
		return err
	}
	// It would otherwise show in ps under the last part of a path in /proc.
	name := []byte(wire.InitName + "\x00")
	_, _, _ = unix.RawSyscall(unix.SYS_PRCTL, unix.PR_SET_NAME, uintptr(unsafe.Pointer(&name[0])), 0) // any name is valid
	return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
}
