package limits

import (
	"os"
	"path"
	"syscall"

	"golang.org/x/sys/unix"
)

// SweeperName is the argv[0] that makes the supervisor's program call Sweep.
const SweeperName = "supervisor-sweeper"

// startSweeper gives it a session of its own, so that what kills the supervisor's process group spares it.
func startSweeper(program string, jail folder) (*os.Process, error) {
	return os.StartProcess(program, []string{SweeperName, string(jail)}, &os.ProcAttr{Dir: "/", Env: []string{}, Sys: &syscall.SysProcAttr{Setsid: true}})
}

// Sweep waits until the supervisor lets go of a jail's cgroup, however that comes, and
// removes it. If both are killed, the next jail's start does.
func Sweep(args []string) int {
	if len(args) != 1 || !folder(args[0]).isJail() {
		return 1
	}
	if held, err := folder(args[0]).lock(unix.LOCK_EX); err == nil {
		held.Close()
	}
	sweep(folder(args[0]))
	return 0
}

func sweep(jail folder) {
	parent := folder(path.Dir(string(jail)))
	if locked, err := parent.lock(unix.LOCK_EX); err == nil {
		jail.remove()
		parent.tidy()
		locked.Close()
	}
}
