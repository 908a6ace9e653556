package pathguard

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// The start waits for the first listing only if each top is as small as this.
const smallFolder = 256 << 10

// topSecrets guards the secret files at the top of each root by inode, and
// their link targets by inode and path. It also follows the instruction files there that are links.
//
// Invariant: a verdict knows of each change that the host made before the call began.
type topSecrets struct {
	inodes atomic.Pointer[pinnedSecrets]
	// listings has one for each of the spec's tops. It is stored after what they found.
	listings atomic.Pointer[[]listing]
	mu       sync.Mutex // held while listing
}

// scanTopsAtStart lists the tops before any command runs, or in the background if one is huge.
func (g *Guard) scanTopsAtStart() {
	if slices.ContainsFunc(g.spec.Tops, func(top string) bool {
		var st unix.Stat_t
		return unix.Stat(top, &st) == nil && st.Size > smallFolder
	}) {
		go g.scanTops()
	} else {
		g.scanTops()
	}
}

// scanTopsFor is scanTops before a verdict on p. The system's public files
// do not wait for the first listing, so that a program can start meanwhile.
func (g *Guard) scanTopsFor(p *place, zone Zone) {
	if zone != System || p.stat.Mode&unix.S_IROTH == 0 || g.tops.listings.Load() != nil {
		g.scanTops()
	}
}

// scanTops lists each top that has changed.
func (g *Guard) scanTops() {
	t := &g.tops
	if known := t.listings.Load(); known != nil && len(*known) == len(g.rules.Load().spec.Tops) &&
		!slices.ContainsFunc(*known, listing.mayBeStale) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	rules := g.rules.Load()
	var listings []listing
	if known := t.listings.Load(); known != nil {
		listings = slices.Clone(*known)
	}
	for _, top := range rules.spec.Tops[len(listings):] { // tops are only ever appended
		listings = append(listings, unlisted(top, rules))
	}
	for i, last := range listings {
		top, _ := rules.locate(last.top)
		if last.isStale(func(name string) bool {
			return rules.IsSecretName(name) || top.followed.child(fold(name)) != nil
		}) {
			listings[i] = g.scanTop(last.next(), rules)
		}
	}
	t.listings.Store(&listings)
}

// scanTop makes a listing, and guards what it finds.
func (g *Guard) scanTop(l listing, rules *Rules) listing {
	inodes := g.tops.pinnedNow()
	var targets []Anchor
	var incomplete error
	top, _ := rules.locate(l.top)
	err := sys.EachEntry(unix.AT_FDCWD, l.top, func(name string, kind uint8) bool {
		l.entries++
		folded := fold(name)
		secret, instructions := rules.secretName(folded), top.followed.child(folded)
		switch {
		case kind == unix.DT_DIR:
		case secret != nil:
			anchors, err := inodes.pin(l.note(name, kind), secret.Origin)
			targets, incomplete = append(targets, anchors...), errors.Join(incomplete, l.excuse(err, rules))
		case instructions != nil && instructions.value != nil && kind != unix.DT_REG:
			targets = append(targets, routeOfInstructions(l.note(name, kind), instructions.value.Origin)...)
		}
		return true
	})
	g.tops.publish(inodes)
	g.anchor(targets...)
	if errors.Is(err, unix.EACCES) {
		err = l.excuse(closedAt(l.top), rules)
	}
	return l.finish(l.closed == "" && incomplete == nil && (err == nil || IsAbsent(err)))
}
