package traces

import (
	"encoding/binary"
	"unsafe"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// StatAny gives SHM_STAT_ANY, SEM_STAT_ANY and MSG_STAT_ANY. They need no right to read, and take a number for its index.
func StatAny(kind Kind) uint32 { return [...]uint32{Memory: 15, Semaphores: 20, Messages: 13}[kind] }

// control is shmctl, semctl or msgctl.
func control(kind Kind, id int, command uintptr, state *[128]byte) (int, error) {
	var result uintptr
	var errno unix.Errno
	switch kind {
	case Memory:
		result, _, errno = unix.Syscall(unix.SYS_SHMCTL, uintptr(id), command, uintptr(unsafe.Pointer(state)))
	case Semaphores:
		result, _, errno = unix.Syscall6(unix.SYS_SEMCTL, uintptr(id), 0, command, uintptr(unsafe.Pointer(state)), 0, 0)
	default:
		result, _, errno = unix.Syscall(unix.SYS_MSGCTL, uintptr(id), command, uintptr(unsafe.Pointer(state)))
	}
	return int(result), sys.Err(errno)
}

// KeyOf returns the key of a System V object, which is zero once it is marked for removal. A jail's objects have
// random keys, which tell them from later ones of the same number.
func KeyOf(kind Kind, id int) (int32, error) {
	var state [128]byte // every kind starts with a struct ipc64_perm
	found, err := control(kind, id, uintptr(StatAny(kind)), &state)
	if err == nil && found != id {
		err = unix.EINVAL // another object has its index by now
	}
	return int32(binary.NativeEndian.Uint32(state[:])), err
}

// IPC returns the trace of a System V object.
func IPC(kind Kind, id int, key int32) Trace {
	return Trace{Kind: kind, Identity: Identity{Inode: uint64(id), Born: int64(key)}}
}

// removeIPC needs no check: the jail may have removed the object itself.
func (t Trace) removeIPC() {
	if key, err := KeyOf(t.Kind, int(t.Inode)); err == nil && int64(key) == t.Born {
		_, _ = control(t.Kind, int(t.Inode), unix.IPC_RMID, nil)
	}
}
