// Package traces removes what a jail without namespaces leaves on the host: its private
// folder, and what it made in shared places. The jail's init does so at its end, the
// supervisor if init was killed, and a later jail if both were.
//
// Invariant: the folder is locked for as long as its jail lives, and no command can reach its ledger.
package traces

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

const (
	// Prefix starts the name of a jail's folder. A later format of the ledger takes another.
	Prefix     = "1"
	ledgerName = "ledger"
	maxLedger  = 1 << 30
	lineFormat = "%d %d %d %d %q\n"
)

// Kind is the type of a thing that a jail made.
type Kind uint8

// The kinds.
const (
	Entry      Kind = iota // in a shared folder, by Name and Identity
	Memory                 // System V, by its number and key; see IPC
	Semaphores             // likewise
	Messages               // likewise
)

// Identity tells a file from a later one that has its inode's number.
type Identity struct {
	Device, Inode uint64
	Born          int64 // zero where the file system does not say
}

// Identify follows no link at the end of the name. An empty name means dir itself.
func Identify(dir int, name string) (Identity, error) {
	var st unix.Statx_t
	err := unix.Statx(dir, name, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &st)
	return Identity{unix.Mkdev(st.Dev_major, st.Dev_minor), st.Ino, st.Btime.Sec*1e9 + int64(st.Btime.Nsec)}, err
}

// Trace is one thing that a jail made.
type Trace struct {
	Kind Kind
	Identity
	Name string
}

// Ledger is the list of a jail's traces. It is safe for concurrent use.
type Ledger struct {
	open func() (int, error)
}

// NewLedger returns the ledger in a jail's folder. The first trace makes the file.
func NewLedger(folder string) *Ledger {
	return &Ledger{sync.OnceValues(func() (int, error) {
		return sys.Open(unix.AT_FDCWD, folder+"/"+ledgerName, unix.O_WRONLY|unix.O_CREAT|unix.O_APPEND, 0o600, unix.RESOLVE_NO_SYMLINKS)
	})}
}

// Note adds a trace. If the disk is full, that one stays behind.
func (l *Ledger) Note(t Trace) {
	if fd, err := l.open(); err == nil {
		_ = sys.WriteAll(fd, fmt.Appendf(nil, lineFormat, t.Kind, t.Device, t.Inode, t.Born, t.Name))
	}
}

func parse(ledger string) (traces []Trace) {
	for line := range strings.Lines(ledger) {
		var t Trace
		if _, err := fmt.Sscanf(line, lineFormat, &t.Kind, &t.Device, &t.Inode, &t.Born, &t.Name); err == nil {
			traces = append(traces, t)
		}
	}
	return traces
}

// Create makes a jail's folder, and returns a handle that holds its lock across an exec.
func Create(folder string) (int, error) {
	all, err := openAll(folder, true)
	if err != nil {
		return -1, err
	}
	defer unix.Close(all)
	// A sweep can take the folder before it is locked, and then removes it. A lock on all would
	// prevent that, but any jail can open a folder, and could hold that lock for ever.
	const tries, pause = 200, 5 * time.Millisecond
	for range tries {
		if err = unix.Mkdirat(all, path.Base(folder), 0o700); err != nil && !errors.Is(err, unix.EEXIST) {
			break
		}
		var fd int
		if fd, err = lock(all, path.Base(folder)); !errors.Is(err, unix.EWOULDBLOCK) && !errors.Is(err, unix.ENOENT) {
			return fd, err
		}
		time.Sleep(pause)
	}
	return -1, err
}

// openAll opens the folder that holds the jails of one user, which nobody else may have made.
func openAll(folder string, create bool) (int, error) {
	if create {
		_ = unix.Mkdir(path.Dir(folder), 0o700) // the open reports what matters
	}
	all, err := sys.Open(unix.AT_FDCWD, path.Dir(folder), unix.O_RDONLY|unix.O_DIRECTORY, 0, unix.RESOLVE_NO_SYMLINKS)
	if err != nil {
		return -1, err
	}
	var st unix.Stat_t
	if unix.Fstat(all, &st) != nil || !IsPrivate(&st, unix.Geteuid()) {
		unix.Close(all)
		return -1, fmt.Errorf("%s is open to other users; remove it", path.Dir(folder))
	}
	return all, nil
}

// IsPrivate reports whether st describes a folder that only the user can enter.
func IsPrivate(st *unix.Stat_t, uid int) bool {
	return st.Mode&(unix.S_IFMT|0o077) == unix.S_IFDIR && int(st.Uid) == uid
}

func lock(all int, name string) (int, error) {
	fd, err := sys.Open(all, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0, 0)
	if err != nil {
		return -1, err
	}
	if err = unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB); err == nil {
		locked, _ := Identify(fd, "") // an open file has one
		if named, _ := Identify(all, name); named == locked {
			return fd, nil
		}
		err = unix.ENOENT // whoever held the lock has removed it
	}
	unix.Close(fd)
	return -1, err
}

// Remove removes a jail's folder and all in its ledger. It needs the rights of the jail's user, and uses no more.
//
// Precondition: no command of that jail runs, or none that matters.
func Remove(folder string) {
	if all, err := openAll(folder, false); err == nil {
		remove(all, path.Base(folder))
		unix.Close(all)
	}
}

func remove(all int, name string) {
	ledger, _ := sys.ReadFile(all, name+"/"+ledgerName, unix.RESOLVE_NO_SYMLINKS, maxLedger) // most jails have none
	for _, t := range parse(string(ledger)) {
		t.remove()
	}
	sys.RemoveTree(all, name)
}

// Sweep removes the traces of the dead jails beside folder.
func Sweep(folder string) {
	all, err := openAll(folder, false)
	if err != nil {
		return
	}
	defer unix.Close(all)
	for _, name := range sys.Names(all, ".") {
		if !strings.HasPrefix(name, Prefix) || name == path.Base(folder) {
			continue
		}
		if fd, err := lock(all, name); err == nil {
			remove(all, name)
			unix.Close(fd)
		}
	}
}

func (t Trace) remove() {
	if t.Kind != Entry {
		t.removeIPC()
		return
	}
	if dir, err := sys.Pin(unix.AT_FDCWD, path.Dir(t.Name)); err == nil {
		if now, err := Identify(dir, path.Base(t.Name)); err == nil && now == t.Identity {
			sys.RemoveTree(dir, path.Base(t.Name))
		}
		unix.Close(dir)
	}
}
