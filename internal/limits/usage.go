package limits

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// Usage is what some processes consume, in the units of the kinds.
type Usage struct {
	Memory, Processes, CPUTime int64
}

func (u Usage) of(kind Kind) int64 {
	return [...]int64{Memory: u.Memory, Processes: u.Processes, CPUTime: u.CPUTime, Time: 0}[kind]
}

func readProcess(pid int, file string) []byte {
	data, _ := sys.ReadFile(unix.AT_FDCWD, "/proc/"+strconv.Itoa(pid)+"/"+file, 0, 16<<10) // one that is gone uses nothing
	return data
}

// Measure adds up processes. A page that several share counts for each, so Memory is an upper bound.
// CPUTime includes the children that they have waited for.
func Measure(pids []int) (u Usage) {
	for _, pid := range pids {
		stat, _ := sys.StatOf(pid) // one that is gone uses nothing
		u.CPUTime += stat.CPUTime.Milliseconds()
		u.Processes += stat.Threads
		u.Memory += residentPages(pid, stat) * int64(os.Getpagesize())
	}
	return u
}

// residentPages looks past a first thread that has exited, which shows no memory while the others go on.
func residentPages(pid int, stat sys.Stat) int64 {
	if stat.ResidentPages > 0 || stat.Threads < 2 {
		return stat.ResidentPages
	}
	if fields := bytes.Fields(readProcess(lastThread(pid), "statm")); len(fields) > 1 {
		return number(fields[1])
	}
	return 0
}

func lastThread(pid int) (thread int) {
	_ = sys.EachEntry(unix.AT_FDCWD, "/proc/"+strconv.Itoa(pid)+"/task", func(name string, _ uint8) bool { // it may be gone
		thread, _ = strconv.Atoi(name)
		return true
	})
	return thread
}

// OwnedMemory is slower than Measure, and exact: it divides a shared page among those that
// map it, and leaves out the pages of files, which the kernel can drop.
func OwnedMemory(pids []int) (total int64) {
	listed := slices.Sorted(slices.Values(pids))
	for _, pid := range pids {
		if borrowsMemory(pid, listed) {
			continue
		}
		rollup := readProcess(pid, "smaps_rollup")
		if len(rollup) == 0 {
			total += Measure([]int{pid}).Memory
		}
		for line := range bytes.Lines(rollup) {
			switch name, value, _ := bytes.Cut(line, []byte(":")); string(name) {
			case "Pss_Anon", "Pss_Shmem", "SwapPss":
				total += number(bytes.TrimSuffix(bytes.TrimSpace(value), []byte(" kB"))) << 10
			}
		}
	}
	return total
}

// borrowsMemory reports whether a process runs in the address space of its parent, which is among the sorted pids.
// A child of vfork or posix_spawn does until its exec, and shows all of that memory as its own.
// Two processes whose first threads have exited also compare equal, but they show no pages.
func borrowsMemory(pid int, sorted []int) bool {
	const compareAddressSpaces = 1 // KCMP_VM
	stat, _ := sys.StatOf(pid)     // one that is gone has no parent
	if _, isListed := slices.BinarySearch(sorted, stat.Parent); !isListed || stat.ResidentPages == 0 {
		return false
	}
	order, _, errno := unix.Syscall6(unix.SYS_KCMP, uintptr(pid), uintptr(stat.Parent), compareAddressSpaces, 0, 0, 0)
	return errno == 0 && order == 0
}

func number(digits []byte) int64 {
	n, _ := strconv.ParseInt(string(digits), 10, 64) // the kernel wrote them
	return n
}

// hostThreads counts those of the whole machine, which no jail's can exceed.
func hostThreads() int64 {
	load, _ := sys.ReadFile(unix.AT_FDCWD, "/proc/loadavg", 0, 256) // then there is the other way
	_, total, _ := bytes.Cut(load, []byte("/"))
	total, _, _ = bytes.Cut(total, []byte(" "))
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // it fails only for a bad address
	return max(number(total), int64(info.Procs))
}

// ownThreads counts those of this process.
func ownThreads() int64 {
	var st unix.Stat_t
	_ = unix.Stat("/proc/self/task", &st) // without it, init's threads count against the limit
	return max(int64(st.Nlink)-2, 0)
}

// reapedTime is the processor time of the processes that this one has waited for.
func reapedTime() int64 {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_CHILDREN, &usage) // it fails only for a bad address
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Milliseconds()
}
