package pathguard

import (
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// SharesHost reports whether the jail sees the host's own files, processes and terminals.
func (s *Spec) SharesHost() bool { return s.Folder != "" }

// IsInJail reports whether a process or thread belongs to a jail that shares the host. Landlock lets
// init inspect only those, and init is the ancestor of the few that are closed to it all the same.
func (g *Guard) IsInJail(pid int) bool {
	var target [1]byte
	_, err := unix.Readlinkat(g.proc, strconv.Itoa(pid)+"/ns/pid", target[:])
	return err == nil || sys.IsDescendant(pid)
}

// isForeignProcEntry reports whether a path describes a process outside the jail.
func (g *Guard) isForeignProcEntry(entry string) bool {
	owner, ofProcess := procOwner(entry)
	if !ofProcess || !g.spec.SharesHost() {
		return false
	}
	pid, _ := strconv.Atoi(owner) // the kernel wrote it
	return !g.IsInJail(pid)
}

// judgeOnHost closes what namespaces would have kept out of sight.
func (g *Guard) judgeOnHost(v Verdict, op Op, p *place) Verdict {
	switch zone := v.Zone(); {
	case v.Effect == Deny:
	case v.at.area.Shared && !g.made.admitsObject(v.at.area, p),
		zone == Device && p.kind() != Dir && isTerminal(p.path) && !g.terminals.holds(&p.stat):
		v.at.area = outsideArea
		return v.with(Deny, RuleOutside, "")
	case zone == Proc && g.isForeignProcEntry(p.path):
		return v.with(Deny, RuleHidden, "")
	case zone == Proc && strings.Contains(p.path, "/net/") && (op != Read || p.stat.Mode&unix.S_IROTH == 0):
		return v.with(Deny, RuleReadOnly, "") // it is the host's network, even beneath a process of the jail
	}
	return v
}

const terminalFolder = "/dev/pts/"

func isTerminal(absolute string) bool {
	return strings.HasPrefix(absolute, terminalFolder) && path.Base(absolute) != "ptmx"
}

// terminals holds a handle on each one that the jail has made. The number of a closed
// terminal goes to the next, whoever makes that; the old handle then has no link.
type terminals struct {
	mu      sync.Mutex
	handles []int
}

func (t *terminals) holds(terminal *unix.Stat_t) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return terminal.Nlink > 0 && slices.ContainsFunc(t.handles, func(handle int) bool {
		var st unix.Stat_t
		return unix.Fstat(handle, &st) == nil && st.Nlink > 0 && idOf(&st) == idOf(terminal)
	})
}

// AdoptTerminal makes the other side of a terminal that was just made the jail's own.
func (g *Guard) AdoptTerminal(master int) {
	if !g.spec.SharesHost() {
		return
	}
	number, err := unix.IoctlGetUint32(master, unix.TIOCGPTN)
	if err != nil {
		return
	}
	handle, err := sys.Pin(unix.AT_FDCWD, terminalFolder+strconv.Itoa(int(number)))
	if err != nil {
		return
	}
	t := &g.terminals
	t.mu.Lock()
	defer t.mu.Unlock()
	t.handles = append(slices.DeleteFunc(t.handles, func(old int) bool {
		var st unix.Stat_t
		return unix.Fstat(old, &st) == nil && st.Nlink == 0 && unix.Close(old) == nil
	}), handle)
}

// crossesMounts reports whether namespaces would have put two paths on different mounts. The
// rules of one area assume that no name or object of another's can be moved or linked into it.
func (g *Guard) crossesMounts(from, to string) bool {
	if !g.spec.SharesHost() {
		return false
	}
	a, _ := g.Rules().locate(from)
	b, _ := g.Rules().locate(to)
	return a.area != b.area && (a.area.Zone != Private || b.area.Zone != Private)
}

// HostPath returns the path that one in the jail's private home stands for. Others stay as they are.
func (r *Rules) HostPath(absolute string) string {
	s := &r.spec
	if s.SharesHost() && sys.Within(absolute, s.Folder+s.Home) {
		return absolute[len(s.Folder):]
	}
	return absolute
}

// copyOf returns where the jail has its copy of one of the host's settings files, for a
// program that takes the path from the user's account or from another file.
func (g *Guard) copyOf(name Name) (Name, bool) {
	clean := path.Clean(name.Untrusted)
	return Name{Dir: unix.AT_FDCWD, Untrusted: g.spec.Folder + clean}, slices.Contains(g.spec.Copies, clean)
}

// linkIntoHome lets "~" lead to a lent path. It works on handles, since commands can change the folder.
func (g *Guard) linkIntoHome(lent string) {
	if !g.spec.SharesHost() || !sys.Within(path.Dir(lent), g.spec.Home) {
		return
	}
	dir, err := sys.Pin(unix.AT_FDCWD, g.spec.Folder+g.spec.Home)
	for name := range strings.SplitSeq(path.Dir(lent)[len(g.spec.Home):], "/") {
		if err == nil && name != "" {
			_ = unix.Mkdirat(dir, name, 0o755) // it may be there
			above := dir
			dir, err = sys.Pin(above, name)
			unix.Close(above)
		}
	}
	if err == nil {
		_ = unix.Unlinkat(dir, path.Base(lent), unix.AT_REMOVEDIR) // an empty folder gives way
		_ = unix.Symlinkat(lent, dir, path.Base(lent))             // without it, the real path still works
		unix.Close(dir)
	}
}

// absentInHome names the host's file that a program may have meant by one in the private home.
func (g *Guard) absentInHome(op Op, absolute, onHost string) error {
	err := g.Rules().Absent(op, onHost)
	if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.Rule == RuleOutside {
		entry := entryIn(&Area{Path: g.spec.Folder + g.spec.Home}, absolute)
		if op == Delete || unix.Access(entry, unix.F_OK) == nil && !g.Rules().lendsBeside(onHost) {
			return unix.ENOENT
		}
	}
	return err
}
