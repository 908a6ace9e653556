package limits_test

import (
	"sync"
	"testing"
)

const killed = 137

// crowded is the status of a command with too many threads: a cgroup refuses one, and the watch kills.
func (h *host) crowded() int {
	if h.cgroup != "" {
		return 1
	}
	return killed
}

func TestMemory(t *testing.T) {
	each(t, "limits.memory = '96MB'", func(h *host) {
		h.run("python3 load.py shared 30 0.3 && python3 load.py reserve 400 0.2", 0, "done\ndone")
		h.run("python3 load.py memory 160 30; echo went on", killed, "was ended by limits.memory = 96MiB", "config.toml:1")
		h.logged("limits.memory")
	})
}

func TestProcesses(t *testing.T) {
	each(t, "limits.processes = 20", func(h *host) {
		h.run("python3 load.py threads 17 0.3", 0, "done")
		h.run("python3 load.py threads 40 30", h.crowded(), "limits.processes = 20")
	})
}

// crowd is held by a test that starts hundreds of threads. Several at once would use up the room
// that a jail without a user namespace leaves for the user's other work, and fail other tests' forks.
var crowd sync.Mutex

func TestTheDefaultCapsProcesses(t *testing.T) {
	each(t, "", func(h *host) {
		crowd.Lock()
		defer crowd.Unlock()
		h.run("python3 load.py threads 500; ulimit -Hu; ! ulimit -u 1000000", 0, "done")
		cmd := h.supervisor("run", "--", "python3", "load.py", "threads", "4400", "30")
		out, err := cmd.CombinedOutput()
		if err == nil {
			h.Error("4400 threads ran")
		}
		h.want(string(out), "limits.processes = 4096 (policies/default.toml:")
	})
}

func TestCPUTime(t *testing.T) {
	each(t, "limits.cpu_time = '3s'", func(h *host) {
		h.run("sleep 0.3; echo done", 0, "done")
		// No one process reaches the limit.
		h.run("for _ in $(seq 8); do python3 load.py cpu 1; done", killed, "was ended by limits.cpu_time = 3s")
	})
}

func TestFileSize(t *testing.T) {
	each(t, "limits.call.file_size = '1MiB'", func(h *host) {
		h.run(`head -c 1M /dev/zero > a && ! ulimit -f 4096 && ! prlimit -p $$ --fsize=unlimited &&
			python3 -c 'import os; os.truncate("a", 1000)' && ! python3 -c 'import os; os.truncate("a", 2 << 20)'`, 0, "File too large")
		h.run("head -c 2M /dev/zero > b", 153, "was ended by limits.call.file_size = 1MiB")
		h.want(h.Must("stat -c %s a b"), "1000\n1048576")
	})
}

func TestTime(t *testing.T) {
	each(t, "limits.time = '1h'\nlimits.call.time = '1s'", func(h *host) {
		h.run("trap '' TERM; setsid sleep 60 & sleep 60", killed, "was ended by limits.call.time = 1s")
		h.logged("limits.call.time")
	})
}

func TestACommandThatFailsInTimeMeetsNoLimit(t *testing.T) {
	each(t, "limits.time = '1h'\nlimits.call.time = '30m'", func(h *host) { h.run("exit 3", 3) })
}

func TestAProjectOnlyLowers(t *testing.T) {
	each(t, "limits.file_size = '8KiB'", func(h *host) {
		h.Must(`mkdir .supervisor; printf 'limits.file_size = "1GiB"\nlimits.call.time = "5 min"\n' > .supervisor/config.toml`)
		h.want(h.Must("supervisor explain --trust | grep ^limits; supervisor run --trust -- bash -c 'ulimit -Hf'"),
			`limits.call.time: "5m"`, `limits.file_size: "8KiB"`, `limits.processes: "4096"`, ")\n8")
	})
}

// A debugger above the supervisor takes ptrace from init.
func TestUnderATracer(t *testing.T) {
	each(t, "", func(h *host) {
		const traced = "strace -f -qq -e trace=none -e signal=none supervisor run -- echo done"
		h.want(h.Must(traced), "done")
		h.want(h.Shell("echo 'limits.file_size = \"1G\"' > ~/.config/supervisor/config.toml; "+traced).Output, "outside any debugger")
	})
}

// withoutPtrace is "no-ptrace.py ERRNO COMMAND...". It runs a command under a filter that fails ptrace.
const withoutPtrace = `
import ctypes, os, platform, struct, sys
rows = [(0x20, 0, 0, 0), (0x15, 0, 1, {"x86_64": 101, "aarch64": 117}[platform.machine()]), (6, 0, 0, 0x50000 + int(sys.argv[1])), (6, 0, 0, 0x7fff0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *row) for row in rows))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == 0 and prctl(22, 2, struct.pack("HP", len(rows), ctypes.addressof(code))) == 0
os.execvp(sys.argv[2], sys.argv[2:])
`

// AppArmor and SELinux refuse ptrace with EACCES, as exec does a file that is no program.
func TestWithoutPtrace(t *testing.T) {
	each(t, "", func(h *host) {
		h.Must(`echo "$SCRIPT" > no-ptrace.py; for errno in 1 13 38; do python3 no-ptrace.py $errno supervisor run -- true; done`, "SCRIPT="+withoutPtrace)
		h.Must(`echo 'limits.file_size = "1G"' > ~/.config/supervisor/config.toml`)
		h.want(h.Shell("python3 no-ptrace.py 13 supervisor run -- true; echo $?").Output, "ptrace is refused", "125")
		h.want(h.Shell("supervisor run -- ./notes.txt; echo $?").Output, "ermission denied", "126")
	})
}

// Without a user namespace, the kernel counts the user's other threads with the jail's.
func TestOtherWorkLeavesTheJailItsShare(t *testing.T) {
	each(t, "limits.processes = 20", func(h *host) {
		crowd.Lock()
		defer crowd.Unlock()
		h.Must(`mkfifo step-up step-go
			supervisor run -- bash -c 'echo > step-up; read < step-go; python3 load.py threads 10' & read < step-up
			python3 -c 'import threading, time
threading.stack_size(64 << 10)
for _ in range(800): threading.Thread(target=time.sleep, args=(600,), daemon=True).start()
open("step-go", "w").write("\n")
time.sleep(600)' &
			wait %1`)
	})
}
