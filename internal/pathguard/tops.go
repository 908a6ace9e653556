package pathguard

import (
	"errors"
	"maps"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

const (
	// A top is looked at again after minScanGap, or after scanShare times the
	// length of the last look, so that a busy folder cannot slow the jail much.
	minScanGap = time.Millisecond
	scanShare  = 50
	// A folder that changed this recently can change again within the same tick of
	// the file system's clock, and so without a new time stamp.
	clockTick = 20 * time.Millisecond
	// The start waits for the first listing only if each top is as small as this.
	smallFolder = 256 << 10
)

// topSecrets guards the secret files at the top of each root by inode, and
// their link targets by inode and path. It follows the host's changes.
type topSecrets struct {
	inodes atomic.Pointer[map[fileID]pinnedSecret]
	due    atomic.Int64 // nanoseconds since epoch

	mu     sync.Mutex
	stamps map[string]unix.Timespec
}

// The handle keeps the inode's number from going to an innocent new file.
type pinnedSecret struct {
	handle int
	origin string
}

var epoch = time.Now()

func (t *topSecrets) holds(st *unix.Stat_t) (origin string, ok bool) {
	if inodes := t.inodes.Load(); inodes != nil && st.Mode != 0 {
		secret, ok := (*inodes)[idOf(st)]
		return secret.origin, ok
	}
	return "", false
}

// scanTopsAtStart lists the tops before any command runs. A huge one is listed
// in the background, and holds back only what is not a system file.
func (g *Guard) scanTopsAtStart() {
	if slices.ContainsFunc(g.spec.Tops, func(top string) bool {
		var st unix.Stat_t
		return unix.Stat(top, &st) == nil && st.Size > smallFolder
	}) {
		go g.scanTops(true)
	} else {
		g.scanTops(true)
	}
}

// scanTops looks for changes when a look is due. A file with several names could
// be a secret that is a moment old, so it forces a look.
func (g *Guard) scanTops(force bool) {
	t := &g.tops
	if !force && int64(time.Since(epoch)) < t.due.Load() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	start := time.Now()
	if !force && int64(start.Sub(epoch)) < t.due.Load() {
		return
	}
	for _, top := range g.Rules().spec.Tops {
		var st unix.Stat_t
		if unix.Stat(top, &st) != nil || t.stamps[top] == st.Ctim {
			continue
		}
		if t.stamps == nil {
			t.stamps = map[string]unix.Timespec{}
		}
		if g.scanTop(top) == nil && start.Sub(time.Unix(st.Ctim.Unix())).Abs() > clockTick {
			t.stamps[top] = st.Ctim
		}
	}
	t.due.Store(int64(time.Since(epoch) + max(minScanGap, scanShare*time.Since(start))))
}

func (g *Guard) scanTop(top string) error {
	t, rules := &g.tops, g.Rules()
	inodes := map[fileID]pinnedSecret{}
	if old := t.inodes.Load(); old != nil {
		inodes = maps.Clone(*old)
	}
	var targets []Anchor
	var incomplete error
	err := sys.EachEntry(unix.AT_FDCWD, top, func(name string, kind uint8) bool {
		if p := rules.secretName(fold(name)); p != nil && kind != unix.DT_DIR {
			anchors, err := pinSecret(inodes, path.Join(top, name), p.Origin)
			targets, incomplete = append(targets, anchors...), errors.Join(incomplete, err)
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
	return errors.Join(err, incomplete)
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
	if IsAbsent(err) {
		return anchors, nil
	} else if err != nil {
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
