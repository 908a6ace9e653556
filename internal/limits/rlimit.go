package limits

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// spareThreads is room for those that init starts later, which the kernel counts with the commands'.
const spareThreads = 32

// otherWork is room for what the user starts later outside a jail that has no user namespace,
// such as another jail at the default cap. That must not use up this one's share.
const otherWork = 5120

// Restrains reports whether Restrain has anything to do.
func (w *Watch) Restrains() bool {
	return w.bounds(Processes) || w.bounds(CPUTime) || w.bounds(FileSize)
}

// Restrain gives a new command its rlimits. They are hard, so it cannot raise them.
//
// Memory has none. RLIMIT_AS and RLIMIT_DATA count what is reserved and not what is
// used, so Go, Node, a JVM or a sanitizer would fail far below the limit.
func (w *Watch) Restrain(pid int) error {
	for _, kind := range [...]Kind{Processes, CPUTime, FileSize} {
		l := w.Limits.Tightest(kind)
		if !l.IsSet() {
			continue
		}
		resource, soft, hard := unix.RLIMIT_FSIZE, l.Value, l.Value
		switch kind {
		case Processes:
			resource, soft = unix.RLIMIT_NPROC, w.threadCeiling()
			hard = soft
		case CPUTime:
			seconds := (l.Value + second - 1) / second
			resource, soft, hard = unix.RLIMIT_CPU, seconds+1, seconds+2
		default:
		}
		var had unix.Rlimit
		err := unix.Prlimit(pid, resource, nil, &had)
		if err == nil {
			err = unix.Prlimit(pid, resource, &unix.Rlimit{Cur: min(had.Cur, uint64(soft)), Max: min(had.Max, uint64(hard))}, nil)
		}
		if err != nil {
			return fmt.Errorf("cannot apply %s: %w", l.Key(), err)
		}
	}
	return nil
}

// threadCeiling allows for all else that RLIMIT_NPROC counts: init's threads and other calls',
// and without a user namespace the user's on the whole machine.
func (w *Watch) threadCeiling() int64 {
	jail, call := w.Limits.Get(Jail, Processes), w.Limits.Get(Call, Processes)
	if w.OwnUsers && jail.IsSet() {
		return jail.Value + ownThreads() + spareThreads
	}
	// Other calls may grow too, and must not use up this one's share.
	const calls = 64
	if jail.IsSet() {
		return jail.Value + hostThreads() + otherWork
	}
	return calls*call.Value + hostThreads() + otherWork
}
