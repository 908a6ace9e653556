package pathguard

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// Guard performs file operations for callers that share its view of the file
// system. It is safe for concurrent use.
//
// Invariant: every operation is judged on a pinned object or a pinned folder
// plus one name, and is then done on that same handle. No path that the caller
// controls is resolved twice.
type Guard struct {
	*shared
	// These are set in the guard of one call; see In.
	mode   *Mode
	known  atomic.Pointer[modeRules]
	owns   func(pid int) bool
	marked *Guard
}

var epoch = time.Now()

// shared is what all calls in a jail have in common.
type shared struct {
	rules     atomic.Pointer[Rules] // replaced when anchors are added
	anchoring sync.Mutex
	spec      Spec  // as it was at the start
	user      *user // nil to act as the process does

	root, proc, ownFDs int // handles on /, /proc and /proc/self/fd
	procDevice         uint64

	moves      atomic.Uint64 // counts renames of folders and changes of working directory
	doubtUntil atomic.Int64  // nanoseconds since epoch; see ExpectChdir

	tops     topSecrets
	tracked  trackedSecrets
	standIns standIns
	drafts   drafts
	authored authored
	touches  touches
	public   sync.Map // folders known to be open to everyone, by path
	announce func(*Refusal)

	// These serve a jail that shares the host.
	made      *made
	terminals terminals
	unfolding sync.Mutex

	streams atomic.Pointer[[]int] // see KeepStreams

	replaced chan int     // handles; see dropLater
	staging  sync.RWMutex // held for reading while a file has a staging name
	// modes is held for writing while a folder has a lent write bit, so that no other call relies on that or sets a mode.
	modes    sync.RWMutex
	renaming sync.RWMutex // held for reading from a rename's verdict to its effect
}

// New returns a guard for the rules in spec. It calls announce for a refusal
// that no operation can return, because it comes after the file was closed.
func New(spec Spec, announce func(*Refusal)) (*Guard, error) {
	g := &Guard{shared: &shared{spec: spec, announce: announce, replaced: make(chan int, 8)}}
	if spec.SharesHost() {
		g.made = newMade(spec.Folder)
	}
	g.setRules(spec)
	g.tracked.init()
	g.standIns.init()
	for _, handle := range []struct {
		fd   *int
		path string
	}{{&g.root, "/"}, {&g.proc, "/proc"}, {&g.ownFDs, "/proc/self/fd"}} {
		fd, err := sys.Open(unix.AT_FDCWD, handle.path, unix.O_PATH|unix.O_DIRECTORY, 0, 0)
		if err != nil {
			return nil, fmt.Errorf("open %s: %w", handle.path, err)
		}
		*handle.fd = fd
	}
	var st unix.Stat_t
	if err := unix.Fstat(g.proc, &st); err != nil {
		return nil, fmt.Errorf("stat /proc: %w", err)
	}
	g.procDevice = st.Dev
	g.scanTopsAtStart()
	return g, nil
}

// Finish leaves the workspace clean for the end of the process: closed drafts are
// settled, and no lock file, staging name or lent write bit of the guard's remains.
func (g *Guard) Finish() {
	g.Settle()
	g.drafts.dropStubs()
	g.modes.Lock() // first, as a rename takes them
	g.staging.Lock()
}

// anchor adds anchors for the rest of the jail's life.
func (g *Guard) anchor(anchors ...Anchor) {
	g.extend(func(spec *Spec) { spec.Anchors = with(spec.Anchors, anchors...) })
}

// extend lets add lengthen the spec's areas, anchors and tops.
func (g *Guard) extend(add func(*Spec)) {
	g.anchoring.Lock()
	defer g.anchoring.Unlock()
	size := func(s *Spec) int { return len(s.Areas) + len(s.Anchors) + len(s.Tops) }
	old := &g.rules.Load().spec
	spec := *old
	if add(&spec); size(&spec) > size(old) {
		g.setRules(spec)
	}
}

func (g *Guard) setRules(spec Spec) {
	rules := NewRules(spec)
	rules.made = g.made
	g.rules.Store(rules)
}

// judge gives the verdict for the object at p, or for a file made there.
func (g *Guard) judge(op Op, p *place) Verdict {
	v := g.judgeObject(g.Rules().Judge(op, p.path, p.kind()), op, p)
	switch {
	case v.Effect == Deny:
	case p.secretLink != nil:
		return v.asSecret(p.secretLink.Origin)
	case (op == Create || op == Move) && g.isStandInObject(p.path):
		return v.with(Deny, RuleStandIn, "")
	}
	return v
}

// judgeObject adds to a verdict by name what only the object can tell: which
// inode it is, and who may read it.
func (g *Guard) judgeObject(v Verdict, op Op, p *place) Verdict {
	// A folder can have been lent, or an anchor added, since the verdict.
	if rules := g.Rules(); rules != v.rules {
		v = rules.Judge(op, p.path, p.kind())
	}
	if g.spec.SharesHost() {
		v = g.judgeOnHost(v, op, p)
	}
	switch zone := v.Zone(); {
	case zone == Private && op == Create && p.strays:
		return v.with(Deny, RuleOutside, "")
	case v.Effect == Deny || zone == Private || zone == Device:
		return v
	case v.at.area.Lent && p.path == v.at.area.Path && p.exists() && p.stat.Nlink == 0:
		// The host has replaced it. What was written to this one would be lost.
		return v.with(Deny, RuleOutside, "")
	case zone == Proc:
		if g.isOwnProcEntry(p.path) && (op != Read || !isPublicProcEntry(p.path)) {
			return v.with(Deny, RuleHidden, "")
		}
	default:
		g.scanTopsFor(p, zone)
		if rules := g.Rules(); rules != v.rules { // the listing can have added anchors too
			v = rules.Judge(op, p.path, p.kind())
		}
		if closed := g.tops.closedFolder(); closed != "" && zone != System && op != Chmod && p.exists() && p.kind() == File {
			return v.with(Deny, RuleHidden, "until \"chmod u+rx "+closed+"\" lets the secret files be found")
		}
		if origin, ok := g.tops.holds(&p.stat); ok && v.Effect != Deny && !v.rules.opens(SecretWall, op, p.path, p.kind()) {
			return v.asSecret(origin)
		}
		if p.linkFormat != 0 && v.Effect == Allow && p.exists() && p.kind() == File && (op == Read || op == Write) {
			v.Effect, v.Rule, v.format = Filter, RuleTokenFile, p.linkFormat
		}
	}
	if g.spec.AsRoot && p.exists() && v.Effect != Deny {
		return g.judgeForRoot(v, op, p)
	}
	return v
}
