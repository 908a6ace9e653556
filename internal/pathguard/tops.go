package pathguard

import (
	"cmp"
	"errors"
	"maps"
	"path"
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
	inodes atomic.Pointer[map[fileID]pinnedSecret]
	// listings has one for each of the spec's tops. It is stored after what they found.
	listings atomic.Pointer[[]listing]
	mu       sync.Mutex // held while listing
}

// The handle keeps the inode's number from going to an innocent new file.
type pinnedSecret struct {
	handle int
	origin string
}

func (t *topSecrets) holds(st *unix.Stat_t) (origin string, ok bool) {
	if inodes := t.inodes.Load(); inodes != nil && st.Mode != 0 {
		secret, ok := (*inodes)[idOf(st)]
		return secret.origin, ok
	}
	return "", false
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

func (g *Guard) scanTop(l listing, rules *Rules) listing {
	t := &g.tops
	inodes := map[fileID]pinnedSecret{}
	if old := t.inodes.Load(); old != nil {
		inodes = maps.Clone(*old)
	}
	var targets []Anchor
	var incomplete error
	top, _ := rules.locate(l.top)
	err := sys.EachEntry(unix.AT_FDCWD, l.top, func(name string, kind uint8) bool {
		l.entries++
		if p := rules.secretName(fold(name)); p != nil && kind != unix.DT_DIR {
			file := path.Join(l.top, name)
			if kind != unix.DT_REG {
				l.links = append(l.links, linkEnd{file, endOf(file)})
			}
			anchors, err := pinSecret(inodes, file, p.Origin)
			if denied, ok := errors.AsType[deniedAt](err); ok {
				l.closed, err = cmp.Or(l.closed, rules.closedByTheJail(path.Dir(string(denied)))), nil
			}
			targets, incomplete = append(targets, anchors...), errors.Join(incomplete, err)
		} else if node := top.followed.child(fold(name)); node != nil && node.value != nil && kind != unix.DT_DIR && kind != unix.DT_REG {
			file := path.Join(l.top, name)
			l.links = append(l.links, linkEnd{file, endOf(file)})
			targets = append(targets, routeOfInstructions(file, node.value.Origin)...)
		}
		return true
	})
	var gone []int
	for id, secret := range inodes {
		var st unix.Stat_t
		if unix.Fstat(secret.handle, &st) == nil && st.Nlink == 0 {
			gone = append(gone, secret.handle)
			delete(inodes, id)
		}
	}
	t.inodes.Store(&inodes)
	for _, handle := range gone {
		unix.Close(handle)
	}
	g.anchor(targets...)
	if errors.Is(err, unix.EACCES) {
		l.closed, err = rules.closedByTheJail(l.top), nil
	}
	return l.finish(l.closed == "" && incomplete == nil && (err == nil || IsAbsent(err)))
}

// deniedAt is the error for a path that lies beneath a closed folder.
type deniedAt string

func (d deniedAt) Error() string { return string(d) + ": " + unix.EACCES.Error() }

// closedByTheJail returns the nearest of a folder and those above it that can be seen,
// if a jail could have changed its mode. A root that is read-only now may not have been then.
func (r *Rules) closedByTheJail(folder string) string {
	var st unix.Stat_t
	for unix.Lstat(folder, &st) != nil && folder != "/" {
		folder = path.Dir(folder)
	}
	const open = unix.S_IRUSR | unix.S_IXUSR
	if st.Mode&open == open { // the refusal has another cause, such as an outer jail
		return ""
	}
	at, _ := r.locate(folder)
	if zone := at.area.Zone; (zone != Root && zone != ReadOnly) || at.area.Lent || at.hidden != nil || int(st.Uid) != unix.Geteuid() {
		return ""
	}
	return folder
}

// closedFolder returns one that keeps the guard from finding the secret files. Any file may be one until it is open again.
func (t *topSecrets) closedFolder() (closed string) {
	if known := t.listings.Load(); known != nil {
		for i := range *known {
			closed = cmp.Or(closed, (*known)[i].closed)
		}
	}
	return closed
}

// pinSecret guards one secret file. Every link on the way is anchored, since the next
// jail finds the target only through them, and so is a target that is out of sight
// for now. An error says to look again.
func pinSecret(inodes map[fileID]pinnedSecret, file, origin string) (anchors []Anchor, err error) {
	route, err := NewResolver().Follow(file)
	// A link to /dev/null switches a secret file off; it does not make that device secret.
	if route.IsDir || route.Mode&unix.S_IFMT == unix.S_IFCHR || errors.Is(err, unix.ELOOP) {
		return nil, nil
	}
	if len(route.Links) > 0 {
		origin = "the target of " + file
		anchors = append(anchors, Anchor{Path: route.Real, Mark: Secret, Origin: origin})
		for _, link := range route.Links[1:] {
			anchors = append(anchors, Anchor{Path: link.Path, Mark: Secret, Origin: origin})
		}
	}
	handle, err := sys.Pin(unix.AT_FDCWD, route.Real)
	switch {
	case IsAbsent(err):
		return anchors, nil
	case errors.Is(err, unix.EACCES):
		return anchors, deniedAt(route.Real)
	case err != nil:
		return anchors, err
	}
	var st unix.Stat_t
	err = unix.Fstat(handle, &st)
	if _, known := inodes[idOf(&st)]; err != nil || known {
		unix.Close(handle)
		return anchors, err
	}
	inodes[idOf(&st)] = pinnedSecret{handle: handle, origin: origin}
	return anchors, nil
}
