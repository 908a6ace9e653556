package mcp_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"supervisor/test/mcp/client"
)

// usage is what a process holds.
type usage struct {
	kib, descriptors int
	// cached counts the handles on folders and processes, of which each broker thread keeps a few.
	cached int
}

// usageOf finds descriptors only for root: neither the server nor its init is dumpable.
func usageOf(pid int) usage {
	u := usage{kib: client.Status(pid, "VmRSS")}
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // the pattern is valid
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasSuffix(target, "/work") || strings.HasPrefix(target, "/proc/") {
			u.cached++
		} else {
			u.descriptors++
		}
	}
	return u
}

func (s *server) mixedCall(n int) {
	file := fmt.Sprintf("file%d", n%7)
	switch n % 20 {
	case 0:
		p := s.begin("bash", args{"command": "setsid sleep 1000 & sleep 1000"})
		time.Sleep(time.Duration(n%7) * 5 * time.Millisecond)
		s.cancel(p)
	case 1:
		s.cancel(s.begin("grep", args{"pattern": "line"}))
	case 2:
		s.bash("(true &); cat .env")
	case 3:
		s.bash("printf %20000s")
	case 4:
		if n%100 == 4 {
			s.call("process_stop", args{"process_id": s.ok("process_start", args{"command": "cat"}).ProcessID})
		} else {
			s.ok("process_list", nil)
		}
	case 5, 6:
		s.ok("write_file", args{"path": file, "content": strings.Repeat("a line\n", 100)})
	case 7, 8:
		s.ok("edit", args{"path": file, "old_string": "line", "new_string": "line ", "replace_all": true})
	case 9:
		s.fails("read_file", args{"path": ".env"})
	case 10:
		s.fails("bash", args{"command": n})
	case 11, 12:
		s.ok("grep", args{"pattern": "line"})
	case 13:
		s.ok("glob", args{"pattern": "**"})
	default:
		s.ok("read_file", args{"path": file})
	}
}

func TestLoadLeavesNothingBehind(t *testing.T) {
	h := newHost(t, ordinary)
	h.write(".env", "made-up")
	for n := range 7 {
		h.write(fmt.Sprintf("file%d", n), "a line\n")
	}
	s := h.serve()
	pids := map[string]int{"server": s.Cmd.Process.Pid, "init": s.initPID()}
	run := func(calls int64) {
		var next atomic.Int64
		var clients sync.WaitGroup
		for range 32 {
			clients.Go(func() {
				for n := next.Add(1); n <= calls && !t.Failed(); n = next.Add(1) {
					s.mixedCall(int(n))
				}
			})
		}
		clients.Wait()
		h.eventually("init has no child, dead or alive", func() bool { return len(client.Children(s.initPID())) == 0 })
	}
	// Init keeps a thread and a few descriptors for each command that has run at once, so start at the peak.
	var peak []pending
	for n := range 64 {
		peak = append(peak, s.begin("bash", args{"command": fmt.Sprintf("echo >/tmp/up%d; until set -- /tmp/up*; [ $# = 64 ]; do sleep 0.2; done", n)}))
	}
	for _, p := range peak {
		s.await(p)
	}
	run(2000)
	before := map[string]usage{}
	for name, pid := range pids {
		before[name] = usageOf(pid)
	}
	run(10_000)
	const maxCached = 64 * 2 * 6 // commands at once, threads for each, handles for each
	for name, pid := range pids {
		t.Logf("%s: before %+v, after %+v", name, before[name], usageOf(pid))
		// The memory of a burst is returned only once the process is idle.
		h.eventually(name+" is back to its size", func() bool {
			after := usageOf(pid)
			return after.kib <= before[name].kib+16<<10 && after.descriptors <= before[name].descriptors+4 && after.cached <= maxCached
		})
	}
	h.want(s.bash("ls /tmp/supervisor-output-* | wc -l").Stdout, "256")
}
