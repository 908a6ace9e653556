package limits

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	cgroupMount = "/sys/fs/cgroup"
	// A cgroup that hands controllers down can hold no process. While jails have groups
	// in ours, its processes wait in this child, still under all of its limits.
	othersName = "supervisor-others"
	jailPrefix = "supervisor-jail-"
)

// A folder is a cgroup, by its path.
type folder string

func (f folder) child(name string) folder { return f + "/" + folder(name) }

// words gives nothing for a file that this kernel or cgroup lacks.
func (f folder) words(file string) []string {
	data, _ := os.ReadFile(string(f.child(file)))
	return strings.Fields(string(data))
}

func (f folder) open(file string) (*os.File, error) {
	return os.OpenFile(string(f.child(file)), os.O_WRONLY, 0)
}

func (f folder) write(file, value string) error {
	out, err := f.open(file)
	if err != nil {
		return err
	}
	_, err = out.WriteString(value)
	return errors.Join(err, out.Close())
}

// children returns those whose name starts with prefix.
func (f folder) children(prefix string) (found []folder) {
	entries, _ := os.ReadDir(string(f)) // one that is gone has none
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Name(), prefix) {
			found = append(found, f.child(entry.Name()))
		}
	}
	return found
}

// lock holds a cgroup until the file is closed, or the process ends.
func (f folder) lock(how int) (*os.File, error) {
	file, err := os.Open(string(f))
	if err != nil {
		return nil, err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(file.Fd()), how)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// delegated returns the supervisor's own cgroup, or nothing if that is not ours to divide.
func delegated() folder {
	var fs unix.Statfs_t
	if unix.Statfs(cgroupMount, &fs) != nil || fs.Type != unix.CGROUP2_SUPER_MAGIC {
		return ""
	}
	membership, _ := os.ReadFile("/proc/self/cgroup") // without it no cgroup is found
	_, own, found := strings.Cut("\n"+string(membership), "\n0::/")
	if own, _, _ = strings.Cut(own, "\n"); !found || strings.HasPrefix(own, "..") {
		return ""
	}
	if own = path.Join(cgroupMount, own); path.Base(own) == othersName {
		own = path.Dir(own)
	}
	for _, file := range [...]string{".", "cgroup.procs", "cgroup.subtree_control"} {
		if unix.Access(own+"/"+file, unix.W_OK) != nil {
			return ""
		}
	}
	if _, err := os.Stat("/run/systemd/system"); err == nil && !systemdDelegated(own) {
		return ""
	}
	return folder(own)
}

// systemdDelegated reports whether systemd leaves a cgroup alone. Root can write to every
// one, and a user to all of their own manager's. Before version 251 only a change of owner shows it.
func systemdDelegated(cgroup string) bool {
	for _, mark := range [...]string{"user.delegate", "trusted.delegate"} {
		var value [1]byte
		if _, err := unix.Getxattr(cgroup, mark, value[:]); err == nil && value[0] == '1' {
			return true
		}
	}
	return unix.Access(path.Dir(cgroup), unix.W_OK) != nil && cgroup != cgroupMount
}

func (f folder) controllers() []string {
	if f == "" || slices.Contains(f.words("cgroup.type"), "threaded") {
		return nil
	}
	return f.words("cgroup.controllers")
}

// handDown gives controllers to the children of a cgroup.
//
// Precondition: the cgroup is locked.
func (f folder) handDown(controllers []string) error {
	const attempts = 100 // a process may fork while it is moved
	// Only the machine's root cgroup has no type, and it may keep its processes.
	isRoot := f.words("cgroup.type") == nil
	for range attempts {
		if isRoot || len(f.words("cgroup.procs")) == 0 {
			return f.write("cgroup.subtree_control", "+"+strings.Join(controllers, " +"))
		}
		if err := os.Mkdir(string(f.child(othersName)), 0o755); err != nil && !errors.Is(err, os.ErrExist) {
			return err
		}
		f.moveTo(f.child(othersName))
	}
	return fmt.Errorf("the processes in %s cannot be moved", f)
}

func (f folder) moveTo(other folder) {
	for _, pid := range f.words("cgroup.procs") {
		_ = other.write("cgroup.procs", pid) // it may have exited, and callers look again
	}
}

// tidy removes the groups that no supervisor holds, and after the last undoes handDown.
//
// Precondition: the cgroup is locked.
func (f folder) tidy() {
	for _, jail := range f.children(jailPrefix) {
		if held, err := jail.lock(unix.LOCK_EX | unix.LOCK_NB); err == nil {
			jail.remove()
			held.Close()
		}
	}
	others := f.child(othersName)
	if !slices.Equal(f.children(""), []folder{others}) {
		return
	}
	for _, controller := range f.words("cgroup.subtree_control") {
		_ = f.write("cgroup.subtree_control", "-"+controller) // else the processes stay where they are
	}
	retry(func() error {
		others.moveTo(f)
		return unix.Rmdir(string(others))
	})
}
