package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"strings"
	"time"

	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/pathguard"
)

// The kinds of record. A kind and its members never change their meaning.
const (
	kindStart   = "start"
	kindCall    = "call"
	kindRefusal = "refusal"
	kindGrant   = "grant"
	kindExit    = "exit"
	kindChanges = "changes" // the session has begun its list of touches
	kindDropped = "dropped" // refusals past the session's allowance
	kindLost    = "lost"    // records that could not be written
	kindRepair  = "repair"  // a torn last line was removed
	kindRotate  = "rotate"  // opens every file but the very first
)

// Start is the policy that a session starts with.
type Start struct {
	Command  string // "run" or "serve"
	PID      int
	Parent   int // for an MCP server, the PID of its "serve"
	UID      int // of the user who started the supervisor
	Workdir  string
	Roots    []string // the writable ones
	Backend  string
	Landlock int
	ReadOnly bool
	Env      []string // names only
	Policy   []string
	Rules    string // a digest, comparable within one release
}

// StartOf sums up a plan.
func StartOf(command string, p *plan.Plan) Start {
	rules := sha256.Sum256(wire.Marshal(&p.Rules))
	s := Start{
		Command: command, PID: os.Getpid(), UID: os.Geteuid(), Workdir: p.Workdir,
		Backend: p.Backend.String(), Landlock: p.LandlockABI, ReadOnly: p.ReadOnly,
		Env: make([]string, len(p.Env)), Policy: p.Policy, Rules: hex.EncodeToString(rules[:]),
	}
	if p.Server() != nil {
		s.Parent = os.Getppid()
	}
	for _, area := range p.Rules.Areas {
		if area.Zone == pathguard.Root {
			s.Roots = append(s.Roots, area.Path)
		}
	}
	for i, variable := range p.Env {
		s.Env[i], _, _ = strings.Cut(variable, "=")
	}
	return s
}

func (s Start) encode(m members) members {
	m = m.name("kind", kindStart).name("command", s.Command).number("pid", int64(s.PID)).number("uid", int64(s.UID)).
		long("workdir", s.Workdir).list("roots", s.Roots).name("backend", s.Backend).number("landlock", int64(s.Landlock)).
		flag("read_only", s.ReadOnly).list("env", s.Env).list("policy", s.Policy).name("rules", s.Rules).
		flag("lists_changes", true)
	if s.Parent != 0 {
		m = m.number("parent", int64(s.Parent))
	}
	return m
}

// Call is the start of a call. Target is a path, a pattern, or a command as
// CommandText or ArgsText returns it.
type Call struct {
	ID           uint64
	Tool, Target string
}

func (c Call) encode(m members) members {
	return m.name("kind", kindCall).count("id", c.ID).name("tool", c.Tool).long("target", c.Target)
}

// Refusal is an operation that a wall stopped during the call ID.
type Refusal struct {
	ID                     uint64
	Op, Path, Rule, Origin string
	Expected               bool
	// Server names the MCP server that met it, if one did.
	Server string
}

func (r Refusal) encode(m members) members {
	m = m.name("kind", kindRefusal).count("id", r.ID).name("op", r.Op).long("path", r.Path).
		name("rule", r.Rule).long("origin", r.Origin).flag("expected", r.Expected)
	if r.Server != "" {
		m = m.long("server", r.Server)
	}
	return m
}

// Grant is a wall that was opened, and by whom or what.
type Grant struct {
	Kind, Target, By string
}

func (g Grant) encode(m members) members {
	return m.name("kind", kindGrant).name("grant", g.Kind).long("target", g.Target).name("by", g.By)
}

// Exit is the end of the call ID, or with ID 0 of the session.
type Exit struct {
	ID       uint64
	Status   int
	Outcome  string
	Duration time.Duration
}

func (e Exit) encode(m members) members {
	return m.name("kind", kindExit).count("id", e.ID).number("status", int64(e.Status)).
		name("outcome", e.Outcome).number("duration_us", e.Duration.Microseconds())
}

// tally is a record that only counts something.
func tally(kind string, n uint64) members { return members(nil).name("kind", kind).count("count", n) }

// rotation names the last record of the oldest archive that is kept, so that the
// loss of that archive shows.
func rotation(kept Link) members {
	return members(nil).name("kind", kindRotate).count("kept", kept.Seq)
}
