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

// Caller is the thread on whose behalf the guard acts; nil is the guard's own
// process. It keeps a few handles from one call to the next, so it serves one
// goroutine.
//
// Precondition: that goroutine is locked to a thread that has unshared CLONE_FS,
// because the guard takes on the caller's umask, or SharesFS is set.
type Caller struct {
	// SharesFS says that the thread's umask and working directory are the whole process's.
	SharesFS bool

	thread int

	status       int // /proc/statusThread/status, unless statusThread is zero
	statusThread int
	umask        int // of the goroutine's thread, plus one
	folders      []knownFolder
	cacheLink    linkGuess
}

// Become starts a call of the given thread.
func (c *Caller) Become(thread int) {
	c.thread = thread
	if extra := len(c.folders) - maxKnownFolders; extra > 0 {
		c.forget(extra)
	}
}

// Close releases the handles.
func (c *Caller) Close() {
	c.forget(len(c.folders))
	c.closeStatus()
}

func (c *Caller) id() int {
	if c == nil {
		return unix.Gettid()
	}
	return c.thread
}

// Name is a path as a caller gave it, relative to one of the caller's
// descriptors or to unix.AT_FDCWD.
type Name struct {
	Dir       int
	Untrusted string
}

func (c *Caller) closeStatus() {
	if c.statusThread != 0 {
		unix.Close(c.status)
		c.statusThread = 0
	}
}

// number reads a field of the caller's status. Those that the guard needs come first.
func (c *Caller) number(field string, base int) (int, error) {
	var buf [256]byte
	n, err := 0, error(unix.ESRCH)
	if c.statusThread == c.thread {
		n, err = unix.Pread(c.status, buf[:], 0) // fails if the number has gone to a new thread
	}
	if err != nil {
		c.closeStatus()
		if c.status, err = sys.OpenStatus(c.thread); err != nil {
			return 0, err
		}
		c.statusThread = c.thread
		if n, err = unix.Pread(c.status, buf[:], 0); err != nil {
			return 0, err
		}
	}
	value, err := sys.Status(buf[:n]).Number(field, base)
	return int(value), err
}

// Process returns the process that the caller is a thread of.
func (c *Caller) Process() (int, error) {
	if c == nil {
		return unix.Getpid(), nil
	}
	return c.number("Tgid", 10)
}

// descriptorEntry names, beneath /proc, the caller's descriptor or working directory.
func (c *Caller) descriptorEntry(fd int) string {
	owner := "self"
	if c != nil {
		owner = strconv.Itoa(c.thread)
	}
	if fd == unix.AT_FDCWD {
		return owner + "/cwd"
	}
	return owner + "/fd/" + strconv.Itoa(fd)
}

// IsHandle reports whether the caller's descriptor was opened with O_PATH, which
// the calls that take only a descriptor refuse.
func (g *Guard) IsHandle(c *Caller, fd int) bool {
	var st unix.Stat_t
	return unix.Fstatat(g.proc, c.descriptorEntry(fd), &st, unix.AT_SYMLINK_NOFOLLOW) == nil && st.Mode&unix.S_IRWXU == 0
}

// pinDescriptor returns a handle on what the caller's descriptor, or working
// directory, refers to.
func (g *Guard) pinDescriptor(c *Caller, fd int) (int, error) {
	pinned, err := sys.Open(g.proc, c.descriptorEntry(fd), unix.O_PATH, 0, 0)
	if errors.Is(err, unix.ENOENT) {
		return -1, unix.EBADF
	}
	return pinned, err
}

// openTerminal opens what /dev/tty means to the caller.
func (g *Guard) openTerminal(c *Caller, flags int) (int, error) {
	stat, err := sys.ReadFile(g.proc, strconv.Itoa(c.id())+"/stat", 0, 4096)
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
	p := place{dir: -1, path: terminalFolder + strconv.Itoa(int(unix.Minor(device)))}
	if p.object, err = sys.Pin(g.root, "."+p.path); err != nil {
		return -1, err
	}
	defer p.close()
	if unix.Fstat(p.object, &p.stat) != nil || (g.spec.SharesHost() && !g.terminals.holds(&p.stat)) {
		return -1, unix.ENXIO
	}
	return g.reopen(p.object, flags)
}

// programOf returns the path of the program that the caller runs, and none for the guard's own process.
func (g *Guard) programOf(c *Caller) (string, error) {
	if c == nil {
		return "", nil
	}
	return sys.Readlink(g.proc, strconv.Itoa(c.thread)+"/exe")
}

// isHostGit reports whether the caller runs a git that the jail cannot have
// written. The jail can still steer that git, so this earns only what git would
// give away in any case.
func (g *Guard) isHostGit(c *Caller) bool {
	program, err := g.programOf(c)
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
	return ok && g.IsOwnThread(pid)
}

// IsOwnThread reports whether a thread, by its number, may belong to the guard's process.
func (g *Guard) IsOwnThread(thread string) bool {
	var st unix.Stat_t
	return !errors.Is(unix.Fstatat(g.proc, "self/task/"+thread, &st, 0), unix.ENOENT)
}

// isPublicProcEntry names what ps reads of every process.
func isPublicProcEntry(entry string) bool {
	switch path.Base(entry) {
	case "stat", "statm", "status", "cmdline", "comm", "cgroup", "mountinfo":
		return true
	}
	return false
}
