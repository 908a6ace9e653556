package sys

import (
	"bytes"
	"strconv"

	"golang.org/x/sys/unix"
)

// IsDescendant reports whether a process or thread descends from this process.
func IsDescendant(pid int) bool {
	const maxSteps = 1 << 16
	for at, self, step := pid, unix.Getpid(), 0; at > 1 && step < maxSteps; step++ {
		switch stat, ok := StatOf(at); {
		case ok && stat.Parent == self:
			return true
		case ok:
			at = stat.Parent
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
			stat, _ := StatOf(pid) // no process has the number zero
			byParent[stat.Parent] = append(byParent[stat.Parent], pid)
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
