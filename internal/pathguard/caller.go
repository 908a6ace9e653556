package pathguard

import (
	"bytes"
	"errors"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// Caller is the thread on whose behalf the guard acts.
//
// Precondition: for any caller but Self, the goroutine is locked to a thread that
// has unshared CLONE_FS, because the guard takes on the caller's umask.
type Caller int

// Self is the guard's own process.
const Self Caller = -1

// Name is a path as a caller gave it, relative to one of the caller's
// descriptors or to unix.AT_FDCWD.
type Name struct {
	Dir       int
	Untrusted string
}

// statusSize holds every field that the guard reads; they come first.
const statusSize = 512

func (g *Guard) callerNumber(c Caller, field string, base int) (int, error) {
	var buf [statusSize]byte
	status, err := sys.ReadStatus(int(c), buf[:])
	if err != nil {
		return 0, err
	}
	n, err := status.Number(field, base)
	return int(n), err
}

// ProcessOf returns the process that the caller is a thread of.
func (g *Guard) ProcessOf(c Caller) (int, error) {
	if c == Self {
		return unix.Getpid(), nil
	}
	return g.callerNumber(c, "Tgid", 10)
}

// adoptUmask lets the kernel apply the caller's umask, or a default ACL in its place.
func (g *Guard) adoptUmask(c Caller) error {
	if c == Self {
		return nil
	}
	mask, err := g.callerNumber(c, "Umask", 8)
	if err == nil {
		unix.Umask(mask)
	}
	return err
}

// pinDescriptor returns a handle on what the caller's descriptor, or working
// directory, refers to.
func (g *Guard) pinDescriptor(c Caller, fd int) (int, error) {
	owner := "self"
	if c != Self {
		owner = strconv.Itoa(int(c))
	}
	entry := "/cwd"
	if fd != unix.AT_FDCWD {
		entry = "/fd/" + strconv.Itoa(fd)
	}
	pinned, err := sys.Open(g.proc, owner+entry, unix.O_PATH, 0, 0)
	if errors.Is(err, unix.ENOENT) {
		return -1, unix.EBADF
	}
	return pinned, err
}

// openTerminal opens what /dev/tty means to the caller.
func (g *Guard) openTerminal(c Caller, flags int) (int, error) {
	stat, err := sys.ReadFile(g.proc, strconv.Itoa(int(c))+"/stat", 0, 4096)
	if err != nil {
		return -1, unix.ENXIO
	}
	const ttyField, firstPtyMajor = 4, 136
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= ttyField {
		return -1, unix.ENXIO
	}
	device, err := strconv.ParseUint(string(fields[ttyField]), 10, 32)
	if err != nil || unix.Major(device) != firstPtyMajor {
		return -1, unix.ENXIO
	}
	return sys.Open(g.root, "dev/pts/"+strconv.Itoa(int(unix.Minor(device))), flags&^creationFlags, 0, unix.RESOLVE_NO_SYMLINKS)
}

// isHostGit reports whether the caller runs a git that the jail cannot have
// written. The jail can still steer that git, so this earns only what git would
// give away in any case.
func (g *Guard) isHostGit(c Caller) bool {
	if c == Self {
		return false
	}
	program, err := sys.Readlink(g.proc, strconv.Itoa(int(c))+"/exe")
	if err != nil || path.Base(program) != "git" {
		return false
	}
	at, _ := g.Rules().locate(program)
	return at.area.Zone == System || at.area.Zone == ReadOnly
}

// procOwner returns the PID of a path at or beneath /proc/PID.
func procOwner(path string) (string, bool) {
	rest, ok := strings.CutPrefix(path, "/proc/")
	pid, _, _ := strings.Cut(rest, "/")
	return pid, ok && pid != "" && pid[0] >= '0' && pid[0] <= '9'
}

// isOwnProcEntry reports whether path describes a thread of the guard's process.
// The kernel lets a process open its own memory and descriptors whatever it has
// done to hide them, so the guard must not do that for a caller.
func (g *Guard) isOwnProcEntry(path string) bool {
	pid, ok := procOwner(path)
	if !ok {
		return false
	}
	var st unix.Stat_t
	return !errors.Is(unix.Fstatat(g.proc, "self/task/"+pid, &st, 0), unix.ENOENT)
}

// isPublicProcEntry names what ps reads of every process.
func isPublicProcEntry(entry string) bool {
	switch path.Base(entry) {
	case "stat", "statm", "status", "cmdline", "comm", "cgroup", "mountinfo":
		return true
	}
	return false
}
