package limits

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"supervisor/test/harness"
)

func TestJudge(t *testing.T) {
	now := time.Now()
	for name, c := range map[string]struct {
		limits Limits
		reaped int64
		want   []string
	}{
		"at the limit":              {limits: Limits{{Kind: Memory, Value: 90}, {Scope: Call, Kind: Processes, Value: 9}}, want: []string{"", "", ""}},
		"the largest goes":          {limits: Limits{{Kind: Memory, Value: 89}}, want: []string{"", "limits.memory", ""}},
		"the most numerous goes":    {limits: Limits{{Kind: Processes, Value: 10}}, want: []string{"limits.processes", "", ""}},
		"each by its own":           {limits: Limits{{Scope: Call, Kind: Memory, Value: 20}}, want: []string{"", "limits.call.memory", "limits.call.memory"}},
		"one that goes makes room":  {limits: Limits{{Scope: Call, Kind: Processes, Value: 8}, {Kind: Memory, Value: 80}}, want: []string{"limits.call.processes", "", ""}},
		"the oldest is out of time": {limits: Limits{{Scope: Call, Kind: Time, Value: 1500}}, want: []string{"limits.call.time", "", ""}},
		"ended commands count":      {limits: Limits{{Kind: CPUTime, Value: 1000}}, reaped: 995, want: slices.Repeat([]string{"limits.cpu_time"}, 3)},
		"the jail is out of time":   {limits: Limits{{Kind: Time, Value: 2500}}, want: slices.Repeat([]string{"limits.time"}, 3)},
	} {
		commands := []*Command{
			{Started: now.Add(-2 * time.Second), usage: Usage{10, 9, 1}},
			{Started: now.Add(-time.Second), usage: Usage{50, 1, 2}},
			{Started: now, usage: Usage{30, 1, 3}},
		}
		(&Watch{Limits: c.limits, Started: now.Add(-3 * time.Second)}).judge(commands, c.reaped, now)
		got := make([]string, len(commands))
		for i, command := range commands {
			if command.Hit != nil {
				got[i] = command.Hit.Key()
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestMeasure(t *testing.T) {
	own := []int{os.Getpid()}
	owned, u := OwnedMemory(own), Measure(own)
	// The process runs on between the two readings, and the kernel adds up the second lazily.
	const drift = 1 << 20
	if owned <= 0 || u.Memory+drift < owned || u.Processes < 2 || u.Processes > hostThreads() {
		t.Errorf("this process owns %d bytes and uses %+v", owned, u)
	}
}

func TestMechanism(t *testing.T) {
	delegating := Host{Controllers: []string{"memory", "pids"}}
	for _, c := range []struct {
		host  Host
		limit Limit
		want  Mechanism
	}{
		{delegating, Limit{Kind: Memory}, ByCgroup},
		{delegating, Limit{Kind: Processes}, ByCgroup},
		{delegating, Limit{Kind: Processes, Preset: true}, ByBoth},
		{delegating, Limit{Kind: CPUs}, ByNothing},
		{delegating, Limit{Kind: FileSize}, ByRlimit},
		{Host{}, Limit{Kind: Memory}, ByWatch},
		{Host{Root: true}, Limit{Kind: Processes}, ByWatch},
	} {
		if got := c.host.Mechanism(c.limit); got != c.want || (c.host.Check(Limits{c.limit}) != nil) != (got == ByNothing) {
			t.Errorf("%s on %+v: got %s, want %s", c.limit.Key(), c.host, got, c.want)
		}
	}
}

// sharing starts a child in its own address space, as vfork and posix_spawn do, and then one with a copy.
const sharing = `
import ctypes, os, sys
libc, stack, kept = ctypes.CDLL(None), ctypes.create_string_buffer(1 << 16), b"x" * (64 << 20)
top, clone_vm, sigchld = ctypes.c_void_p((ctypes.addressof(stack) + len(stack)) & ~15), 0x100, 17
print(libc.clone(libc.pause, top, clone_vm | sigchld, None), flush=True)
sys.stdin.readline()
if os.fork() == 0:
    own = b"y" * (64 << 20)
    print(os.getpid(), flush=True)
sys.stdin.read()
`

func TestAnAddressSpaceCountsOnce(t *testing.T) {
	harness.Need(t, "python3")
	cmd := exec.Command("python3", "-c", sharing)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL), cmd.Wait() }()
	pids := []int{cmd.Process.Pid}
	for _, blocks := range []int64{1, 2} {
		var child int
		if _, err := fmt.Fscanln(output, &child); err != nil {
			t.Fatal(err)
		}
		pids = append(pids, child)
		if got := OwnedMemory(pids); got>>26 != blocks {
			t.Errorf("%d processes own %d MiB, and hold %d blocks of 64", len(pids), got>>20, blocks)
		}
		if got := OwnedMemory([]int{child}); got>>26 != 1 {
			t.Errorf("without its parent, a child owns %d MiB", got>>20)
		}
		fmt.Fprintln(input)
	}
}
