package broker

import (
	"errors"
	"math/rand/v2"
	"sync"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/filter"
	"supervisor/internal/jail/traces"
	"supervisor/internal/sys"
)

// Without an IPC namespace, the broker makes each object under a random key,
// and lets the jail use no other. So the jail's keys are its own, as in a namespace.

type ipcNumber struct {
	kind   traces.Kind
	number int
}

// objects are those of the whole jail.
var objects = struct {
	sync.Mutex
	realKeys map[ipcNumber]int32 // by id
	ids      map[ipcNumber]int   // by the jail's key
}{realKeys: map[ipcNumber]int32{}, ids: map[ipcNumber]int{}}

// isOwn is false for an object that has taken the number of a removed one. Memory
// that is marked for removal has no key, and can still be attached. The mutex is held.
func isOwn(kind traces.Kind, id int) (own, hasKey bool) {
	wanted, known := objects.realKeys[ipcNumber{kind, id}]
	if !known {
		return false, false
	}
	key, err := traces.KeyOf(kind, id)
	if own = err == nil && (key == wanted || (key == 0 && kind == traces.Memory)); !own {
		delete(objects.realKeys, ipcNumber{kind, id})
	}
	return own, own && key == wanted
}

func getObject(kind traces.Kind, key int32, size uint64, flags int) (int, error) {
	call, second := uintptr(unix.SYS_MSGGET), uintptr(flags)
	switch kind {
	case traces.Memory:
		call, second = unix.SYS_SHMGET, uintptr(size)
	case traces.Semaphores:
		call, second = unix.SYS_SEMGET, uintptr(size)
	}
	id, _, errno := unix.Syscall(call, uintptr(key), second, uintptr(flags))
	return int(id), sys.Err(errno)
}

// getIPC makes the handler of shmget, semget or msgget(A: key, B: size, Flags).
func getIPC(kind traces.Kind) func(*call) (result, error) {
	const exclusive = unix.IPC_CREAT | unix.IPC_EXCL
	return func(c *call) (result, error) {
		key, size, flags := ipcNumber{kind, c.int(filter.A)}, c.args[filter.B], c.int(filter.Flags)
		objects.Lock()
		defer objects.Unlock()
		if id, known := objects.ids[key]; known {
			if _, hasKey := isOwn(kind, id); hasKey && flags&exclusive == exclusive {
				return result{}, unix.EEXIST
			} else if hasKey {
				id, err := getObject(kind, objects.realKeys[ipcNumber{kind, id}], size, flags&^exclusive)
				return result{value: int64(id)}, err
			}
			delete(objects.ids, key)
		}
		if key.number != unix.IPC_PRIVATE && flags&unix.IPC_CREAT == 0 {
			return result{}, unix.ENOENT
		}
		for {
			realKey := rand.Int32() | 1
			id, err := getObject(kind, realKey, size, flags&^0o077|exclusive)
			if errors.Is(err, unix.EEXIST) {
				continue
			} else if err != nil {
				return result{}, err
			}
			c.guard.Ledger().Note(traces.IPC(kind, id, realKey))
			if objects.realKeys[ipcNumber{kind, id}] = realKey; key.number != unix.IPC_PRIVATE {
				objects.ids[key] = id
			}
			return result{value: int64(id)}, nil
		}
	}
}

// useIPC makes the handler of a call on the object A, whose Mode is its command if it has one.
func useIPC(kind traces.Kind) func(*call) (result, error) {
	// SHM_STAT, SEM_STAT and MSG_STAT take an index among all of the host's objects, as their _ANY do.
	byIndex := [...]uint32{traces.Memory: 13, traces.Semaphores: 18, traces.Messages: 11}[kind]
	return func(c *call) (result, error) {
		objects.Lock()
		defer objects.Unlock()
		command := c.mode() & 0xff
		if own, _ := isOwn(kind, c.int(filter.A)); !own || command == byIndex || command == traces.StatAny(kind) {
			return result{}, unix.EINVAL
		}
		return result{kind: proceed}, nil
	}
}
