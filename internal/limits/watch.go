package limits

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Watch is init's side of the limits that no cgroup enforces.
type Watch struct {
	Limits Limits
	// OwnUsers says that the jail has a user namespace, in which the kernel counts its processes apart.
	OwnUsers bool
	Started  time.Time
}

// Command is what the watch knows of one call.
type Command struct {
	Started time.Time
	// Members are its processes. They are needed only if Samples says so.
	Members []int
	// Hit is the verdict, and nil if the command may go on.
	Hit *Hit

	usage Usage
}

func (w *Watch) bounds(kind Kind) bool { return w.Limits.Tightest(kind).IsSet() }

// Pause is the time between two looks, or zero if there is nothing to look for.
func (w *Watch) Pause() time.Duration {
	switch {
	case w.bounds(Memory):
		return 25 * time.Millisecond
	case w.bounds(Processes), w.bounds(CPUTime), w.bounds(Time):
		return 100 * time.Millisecond
	}
	return 0
}

// Samples reports whether a look needs the commands' processes. Under the default limits
// it does only while the whole machine has more threads than the jail may.
func (w *Watch) Samples() bool {
	return w.bounds(Memory) || w.bounds(CPUTime) || w.mayBeCrowded()
}

func (w *Watch) mayBeCrowded() bool {
	return w.bounds(Processes) && hostThreads() > w.Limits.Tightest(Processes).Value
}

// Spent returns the limit of the jail that leaves no time for another command, if any.
func (w *Watch) Spent() *Hit {
	if l := w.Limits.Get(Jail, Time); time.Since(w.Started).Milliseconds() >= l.Value {
		return &Hit{l, true}
	}
	if l := w.Limits.Get(Jail, CPUTime); l.IsSet() && reapedTime() >= l.Value {
		return &Hit{l, true}
	}
	return nil
}

// Look gives a Hit to each command that has to end.
func (w *Watch) Look(commands []*Command) {
	reaped := reapedTime() // first, so that no process counts twice
	var resident int64
	for _, c := range commands {
		c.usage = Measure(c.Members)
		resident += c.usage.Memory
	}
	for _, c := range commands {
		if c.usage.Memory > w.Limits.Get(Call, Memory).Value || resident > w.Limits.Get(Jail, Memory).Value {
			c.usage.Memory = OwnedMemory(c.Members)
		}
	}
	w.judge(commands, reaped, time.Now())
}

func (w *Watch) judge(commands []*Command, reaped int64, now time.Time) {
	endAll := func(l Limit, used int64) {
		for _, c := range commands {
			if used > l.Value {
				c.Hit = cmp.Or(c.Hit, &Hit{l, true})
			}
		}
	}
	spent := reaped
	for _, c := range commands {
		spent += c.usage.CPUTime
		for _, kind := range [...]Kind{Memory, Processes, CPUTime, Time} {
			used := c.usage.of(kind)
			if kind == Time {
				used = now.Sub(c.Started).Milliseconds()
			}
			if l := w.Limits.Get(Call, kind); used > l.Value {
				c.Hit = cmp.Or(c.Hit, &Hit{l, true})
			}
		}
	}
	endAll(w.Limits.Get(Jail, Time), now.Sub(w.Started).Milliseconds())
	endAll(w.Limits.Get(Jail, CPUTime), spent)
	endLargest(commands, w.Limits.Get(Jail, Memory))
	endLargest(commands, w.Limits.Get(Jail, Processes))
}

// endLargest ends the command that uses most, if all that go on use too much together.
func endLargest(commands []*Command, l Limit) {
	var total int64
	commands = slices.DeleteFunc(slices.Clone(commands), func(c *Command) bool { return c.Hit != nil })
	for _, c := range commands {
		total += c.usage.of(l.Kind)
	}
	if total > l.Value {
		slices.MaxFunc(commands, func(a, b *Command) int { return cmp.Compare(a.usage.of(l.Kind), b.usage.of(l.Kind)) }).Hit = &Hit{l, true}
	}
}

// Blame returns the rlimit that explains how a command failed, if any. Members returns what it left behind.
func (w *Watch) Blame(status unix.WaitStatus, members func() []int) *Hit {
	const byShell = 128
	signal := status.Signal()
	if status.Exited() {
		signal = unix.Signal(status.ExitStatus() - byShell)
	}
	switch processes := w.Limits.Tightest(Processes); {
	case signal == unix.SIGXFSZ && w.bounds(FileSize):
		return &Hit{w.Limits.Tightest(FileSize), true}
	case signal == unix.SIGXCPU && w.bounds(CPUTime):
		return &Hit{w.Limits.Tightest(CPUTime), true}
	case w.mayBeCrowded() && Measure(members()).Processes >= processes.Value:
		return &Hit{Limit: processes}
	}
	return nil
}
