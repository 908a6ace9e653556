package container

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

const (
	namePrefix = "supervisor-"
	nameFormat = namePrefix + "1-%08x-%08x-%d-%d-%d"
)

// An owner is the process that made a container, a snapshot, a lease or a folder. It is
// in their names, so each says from its first moment whether anybody still needs it.
type owner struct {
	// place stands for the machine and the namespaces in which pid and start mean something.
	place, boot uint32
	pid         int
	start       uint64
}

func self() owner {
	short := func(parts ...string) uint32 {
		sum := sha256.Sum256(fmt.Append(nil, parts))
		return uint32(sum[0])<<24 | uint32(sum[1])<<16 | uint32(sum[2])<<8 | uint32(sum[3])
	}
	// What cannot be read is missing for every process here.
	hostname, _ := os.Hostname()
	pids, _ := os.Readlink("/proc/self/ns/pid")
	clocks, _ := os.Readlink("/proc/self/ns/time")
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	stat, _ := sys.StatOf(os.Getpid())
	return owner{place: short(hostname, pids, clocks), boot: short(string(boot)), pid: os.Getpid(), start: stat.Start}
}

func (o owner) name(serial int) string {
	return fmt.Sprintf(nameFormat, o.place, o.boot, o.pid, o.start, serial)
}

// ownerOf is false for every name that this program did not make.
func ownerOf(name string) (o owner, ok bool) {
	var serial int
	_, err := fmt.Sscanf(name, nameFormat, &o.place, &o.boot, &o.pid, &o.start, &serial)
	return o, err == nil && o.pid > 0 && o.name(serial) == name
}

// isOrphan reports whether the owner of a name is known to be dead.
func (o owner) isOrphan(name string) bool {
	other, ok := ownerOf(name)
	switch {
	case !ok || other.place != o.place:
		return false
	case other.boot != o.boot || errors.Is(unix.Kill(other.pid, 0), unix.ESRCH):
		return true
	}
	stat, found := sys.StatOf(other.pid) // another user's may be hidden
	return found && (stat.IsZombie || stat.Start != other.start)
}
