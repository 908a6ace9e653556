package sys

import (
	"bytes"
	"strconv"

	"golang.org/x/sys/unix"
)

// Kin is a process's place among the others.
type Kin struct {
	Parent, Group int
	IsZombie      bool
}

// KinOf reports false for a process that is gone.
func KinOf(pid int) (Kin, bool) {
	stat, _ := ReadFile(unix.AT_FDCWD, "/proc/"+strconv.Itoa(pid)+"/stat", 0, 4096) // without it there are no fields
	fields := bytes.SplitN(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" "), 5)
	if len(fields) < 5 {
		return Kin{}, false
	}
	parent, _ := strconv.Atoi(string(fields[2])) // the kernel wrote both
	group, _ := strconv.Atoi(string(fields[3]))
	return Kin{Parent: parent, Group: group, IsZombie: string(fields[1]) == "Z"}, true
}

// IsDescendant reports whether a process or thread descends from this process.
func IsDescendant(pid int) bool {
	const maxSteps = 1 << 16
	for at, self, step := pid, unix.Getpid(), 0; at > 1 && step < maxSteps; step++ {
		switch kin, ok := KinOf(at); {
		case ok && kin.Parent == self:
			return true
		case ok:
			at = kin.Parent
		case at == pid:
			return false
		default: // an ancestor has just ended, and its children have a new parent
			at = pid
		}
	}
	return false
}

// EachProcess calls visit with the number of each process in /proc.
func EachProcess(visit func(pid int)) { eachNumber("/proc", visit) }

func eachNumber(folder string, visit func(int)) {
	_ = EachEntry(unix.AT_FDCWD, folder, func(name string, _ uint8) bool { // what is gone has no entries
		if number, err := strconv.Atoi(name); err == nil {
			visit(number)
		}
		return true
	})
}

// Descendants returns those of this process, parents first. One that changes its parent meanwhile can be missed.
func Descendants() []int {
	children := childrenOf
	if unix.Access("/proc/thread-self/children", unix.R_OK) != nil { // a kernel may be built without these lists
		byParent := map[int][]int{}
		EachProcess(func(pid int) {
			kin, _ := KinOf(pid) // no process has the number zero
			byParent[kin.Parent] = append(byParent[kin.Parent], pid)
		})
		children = func(pid int) []int { return byParent[pid] }
	}
	found := children(unix.Getpid())
	for i := 0; i < len(found); i++ {
		found = append(found, children(found[i])...)
	}
	return found
}

func childrenOf(pid int) (children []int) {
	threads := "/proc/" + strconv.Itoa(pid) + "/task"
	eachNumber(threads, func(thread int) {
		list, _ := ReadFile(unix.AT_FDCWD, threads+"/"+strconv.Itoa(thread)+"/children", 0, 64<<20) // it may have ended
		for word := range bytes.FieldsSeq(list) {
			if child, err := strconv.Atoi(string(word)); err == nil {
				children = append(children, child)
			}
		}
	})
	return children
}
