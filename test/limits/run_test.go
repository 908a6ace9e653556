package limits_test

import (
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

func TestTheDefaultCapsProcesses(t *testing.T) {
	each(t, "", func(h *host) {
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
		h.run("exit 3", 3)
		h.run("trap '' TERM; setsid sleep 60 & sleep 60", killed, "was ended by limits.call.time = 1s")
		h.logged("limits.call.time")
	})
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
