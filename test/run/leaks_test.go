package run_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"supervisor/test/harness"
)

// holders lists the live processes that have anything of the machine's: a mount, a
// working directory or a descriptor.
func holders(m *harness.Machine) (found []string) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		mounts, _ := os.ReadFile(process + "/mountinfo")
		holds := strings.Contains(string(mounts), m.Top)
		links, _ := filepath.Glob(process + "/fd/*")
		for _, link := range append(links, process+"/cwd") {
			target, _ := os.Readlink(link)
			holds = holds || strings.HasPrefix(target, m.Top)
		}
		if holds {
			command, _ := os.ReadFile(process + "/cmdline")
			found = append(found, process+" "+string(command))
		}
	}
	return found
}

func TestAThousandRunsLeaveNothing(t *testing.T) {
	t.Parallel()
	const runs, parallel = 1000, 8
	const listing = `cd "$TOP"; find . -path ./home/.cache -prune -o -path ./home/.local -prune -o ! -name 'output-*' -print | sort`
	m := harness.New(t, harness.Setup{})
	m.Must("mkdir -p ~/.npm/_cacache")
	before := m.Must(listing)

	alive := m.Command(m.Program, "run", "--", "sleep", "100")
	if err := alive.Start(); err != nil {
		t.Fatal(err)
	}
	if len(holders(m)) == 0 {
		t.Fatal("a running jail is not seen, so a leak would not be")
	}
	_, _ = alive.Process.Kill(), alive.Wait()

	var workers sync.WaitGroup
	for worker := range parallel {
		workers.Go(func() {
			random := rand.New(rand.NewPCG(uint64(worker), 0))
			for range runs / parallel {
				script := "echo x > /tmp/f$$; cat notes.txt .env; setsid sleep 100 & git config user.name Name$$"
				killed := random.IntN(3) == 0
				if killed {
					script += "; sleep 100"
				}
				cmd := m.Command(m.Program, "run", "--", "sh", "-c", script+"; true")
				if err := cmd.Start(); err != nil {
					t.Error(err)
					return
				}
				if killed {
					time.Sleep(time.Duration(random.IntN(120)) * time.Millisecond)
					_ = cmd.Process.Signal(syscall.SIGKILL)
				}
				if err := cmd.Wait(); (err != nil) != killed {
					t.Errorf("killed: %v, but: %v", killed, err)
				}
			}
		})
	}
	workers.Wait()

	for deadline := time.Now().Add(harness.Timeout); len(holders(m)) > 0; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still there: %q", holders(m))
		}
	}
	if after := m.Must(listing); after != before {
		t.Errorf("files differ: %s", firstDifference(before, after))
	}
	m.Must("git status; supervisor log --verify; supervisor run -- true")
}
