package traces

import (
	"encoding/binary"
	"unsafe"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// control is shmctl, semctl or msgctl.
func control(kind Kind, id int, command uintptr, state *[128]byte) error {
	var errno unix.Errno
	switch kind {
	case Memory:
		_, _, errno = unix.Syscall(unix.SYS_SHMCTL, uintptr(id), command, uintptr(unsafe.Pointer(state)))
	case Semaphores:
		_, _, errno = unix.Syscall6(unix.SYS_SEMCTL, uintptr(id), 0, command, uintptr(unsafe.Pointer(state)), 0, 0)
	default:
		_, _, errno = unix.Syscall(unix.SYS_MSGCTL, uintptr(id), command, uintptr(unsafe.Pointer(state)))
	}
	return sys.Err(errno)
}

// KeyOf returns the key of a System V object, which is zero once it is marked for removal. A jail's objects have
// random keys, which tell them from later ones of the same number.
func KeyOf(kind Kind, id int) (int32, error) {
	var state [128]byte // every kind starts with a struct ipc64_perm
	err := control(kind, id, unix.IPC_STAT, &state)
	return int32(binary.NativeEndian.Uint32(state[:])), err
}

// IPC returns the trace of a System V object.
func IPC(kind Kind, id int, key int32) Trace {
	return Trace{Kind: kind, Identity: Identity{Inode: uint64(id), Born: int64(key)}}
}

// removeIPC needs no check: the jail may have removed the object itself.
func (t Trace) removeIPC() {
	if key, err := KeyOf(t.Kind, int(t.Inode)); err == nil && int64(key) == t.Born {
		_ = control(t.Kind, int(t.Inode), unix.IPC_RMID, nil)
	}
}
