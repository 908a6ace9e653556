package sys

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// SigAction is the kernel's struct sigaction, the same on amd64 and arm64. Its
// zero value is the default action.
type SigAction struct {
	Handler, Flags, Restorer, Mask uint64
}

// SARestart is the SigAction flag that restarts an interrupted call.
const SARestart = 0x10000000

// SwapAction returns the action of sig and, unless action is nil, replaces it
// behind the back of Go's runtime, which cannot restore a default action.
func SwapAction(sig unix.Signal, action *SigAction) (old SigAction, err error) {
	_, _, errno := unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig),
		uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(&old)), unsafe.Sizeof(old.Mask), 0, 0)
	return old, Err(errno)
}

// BlockSignal blocks sig in the calling thread and returns the undo.
//
// Precondition: the goroutine is locked to its thread.
func BlockSignal(sig unix.Signal) (undo func()) {
	var set, old unix.Sigset_t
	set.Val[0] = 1 << (sig - 1)
	// These calls fail only on a bad address or a bad first argument.
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &set, &old)
	return func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil) }
}

// Err turns the result of a raw call into an error.
func Err(errno unix.Errno) error {
	if errno != 0 {
		return errno
	}
	return nil
}

// BytesOf is the memory of a struct that the kernel defines.
func BytesOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}
