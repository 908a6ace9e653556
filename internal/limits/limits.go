// Package limits bounds what a jail's commands may consume. It has the limits as data,
// the choice of a mechanism for each, and those mechanisms: cgroups, resource limits,
// and a watch that samples /proc.
//
// Invariant: a limit binds commands and never init, so the broker outlives whatever hits one.
package limits

import (
	"math"
	"slices"
)

// Kind is what a limit bounds.
type Kind uint8

// The kinds, each with the unit of its value.
const (
	Memory    Kind = iota // bytes
	Processes             // processes and threads
	CPUs                  // thousandths of a processor
	CPUTime               // milliseconds
	FileSize              // bytes
	Time                  // milliseconds
)

// Kinds lists every kind.
var Kinds = [...]Kind{Memory, Processes, CPUs, CPUTime, FileSize, Time}

func (k Kind) String() string {
	return [...]string{"memory", "processes", "cpus", "cpu_time", "file_size", "time"}[k]
}

// Scope is who shares a limit.
type Scope uint8

// The scopes.
const (
	Jail Scope = iota // all commands together
	Call              // one command, with all that it starts
)

// Scopes lists every scope.
var Scopes = [...]Scope{Jail, Call}

// Unlimited is the value of a limit that binds nothing.
const Unlimited = math.MaxInt64

// Limit is one key of the policy.
type Limit struct {
	Scope  Scope
	Kind   Kind
	Value  int64
	Origin string
	// Preset marks a limit that nobody asked for, which therefore may not cost time.
	Preset bool
}

// IsSet reports whether the limit binds.
func (l Limit) IsSet() bool { return l.Value != Unlimited }

// Key is the limit's name in a config.
func (l Limit) Key() string { return [...]string{"limits.", "limits.call."}[l.Scope] + l.Kind.String() }

func (l Limit) String() string { return l.Key() + " = " + l.Kind.Format(l.Value) }

// Limits holds those that are set, at most one for each scope and kind.
type Limits []Limit

// Get returns a limit, which is Unlimited if nothing sets it.
func (ls Limits) Get(scope Scope, kind Kind) Limit {
	for _, l := range ls {
		if l.Scope == scope && l.Kind == kind {
			return l
		}
	}
	return Limit{Scope: scope, Kind: kind, Value: Unlimited}
}

// Tightest returns the limit that a lone command meets first.
func (ls Limits) Tightest(kind Kind) Limit {
	jail, call := ls.Get(Jail, kind), ls.Get(Call, kind)
	if jail.Value < call.Value {
		return jail
	}
	return call
}

// OfJail leaves out the limits of a call, for a jail whose one command serves many: an MCP server.
func (ls Limits) OfJail() Limits {
	return slices.DeleteFunc(slices.Clone(ls), func(l Limit) bool { return l.Scope == Call })
}

// Envelope returns the value for a cgroup that holds init too, as a container's does, or
// Unlimited. It leaves init room, so that the commands meet their own limit first.
func (ls Limits) Envelope(kind Kind) int64 {
	const initMemory, initThreads = 256 << 20, 2048
	switch l := ls.Get(Jail, kind); {
	case l.IsSet() && kind == Memory:
		return l.Value + l.Value/4 + initMemory
	case l.IsSet() && kind == Processes:
		return 2*l.Value + initThreads
	default:
		return l.Value
	}
}

// Hit is a limit that a command met.
type Hit struct {
	Limit
	// Ended says that the limit killed the command. Otherwise something was refused to it, and it failed.
	Ended bool
}

// Outcome names the hit in the audit log.
func (h *Hit) Outcome() string { return h.Key() }

// Cause says what happened to the command, as a sentence without its subject.
func (h *Hit) Cause() string {
	what := "reached "
	if h.Ended {
		what = "was ended by "
	}
	return what + h.Limit.String() + " (" + h.Origin + ")"
}

func (h *Hit) String() string {
	if h.Preset {
		return "the command " + h.Cause() + "; to allow more, set that key in your config"
	}
	return "the command " + h.Cause() + "; to allow more, raise it there"
}
