package limits

import "fmt"

// Mechanism is what enforces a limit.
type Mechanism string

// The mechanisms.
const (
	ByCgroup Mechanism = "cgroup v2"
	ByRlimit Mechanism = "rlimit"
	// ByWatch is init's sampling of /proc, which kills a command soon after it has passed the limit.
	ByWatch Mechanism = "watch"
	// ByBoth has the watch for the exact sum, and a little above it an rlimit that holds at once.
	ByBoth    Mechanism = "rlimit and watch"
	ByTimer   Mechanism = "timer"
	ByNothing Mechanism = "none"
)

// Host is what the choice of a mechanism depends on.
type Host struct {
	// Root says that commands run as user 0, whose processes the kernel does not limit.
	Root bool
	// Controllers are those of the cgroup that is delegated to us.
	Controllers []string
}

// DelegationRemedy says how to get a cgroup.
const DelegationRemedy = `start the supervisor in a delegated cgroup v2, as with "systemd-run --user --scope -p Delegate=yes supervisor ..."`

func (k Kind) controller() string {
	return [...]string{Memory: "memory", Processes: "pids", CPUs: "cpu", Time: ""}[k]
}

// wantsCgroup is false for a preset's limit, since moving a process into a cgroup takes longer than a whole start.
func (l Limit) wantsCgroup() bool { return l.IsSet() && !l.Preset && l.Kind.controller() != "" }

// Mechanism returns what enforces a limit on this host. For one that is not set, it is what would.
func (h Host) Mechanism(l Limit) Mechanism {
	for _, controller := range h.Controllers {
		if controller == l.Kind.controller() && !l.Preset {
			return ByCgroup
		}
	}
	switch {
	case l.Kind == Time:
		return ByTimer
	case l.Kind == CPUs:
		return ByNothing
	case l.Kind == Memory, l.Kind == Processes && h.Root:
		return ByWatch
	case l.Kind == FileSize:
		return ByRlimit
	}
	return ByBoth
}

// Check refuses a limit that nothing would enforce.
func (h Host) Check(ls Limits) error {
	for _, l := range ls {
		if h.Mechanism(l) == ByNothing {
			return fmt.Errorf("%s: %s needs a cgroup's %s controller: %s, or set cpu_time instead", l.Origin, l.Key(), l.Kind.controller(), DelegationRemedy)
		}
	}
	return nil
}

// ThisHost describes this machine for commands that run as uid. It changes nothing.
func ThisHost(uid int) Host { return Host{Root: uid == 0, Controllers: delegated().controllers()} }
