package pathguard

import (
	"fmt"
	"sync"
	"time"
)

// Deed is what the jail did to a name in a root. The values are stored, and keep their meaning.
type Deed byte

// The deeds.
const (
	Made    Deed = 'c'
	Altered Deed = 'w' // opened for writing, replaced, or given another mode
	Removed Deed = 'd'
	// MovedIn stands for all that lies in a folder.
	MovedIn Deed = 't'
	// AlteredAlias is Altered for every name of a file that has others. Its path is an InodeName.
	AlteredAlias Deed = 'i'
)

// InodeName spells a file's identity as a path.
func InodeName(device, inode uint64) string { return fmt.Sprintf("/%d/%d", device, inode) }

// Touch is one deed.
type Touch struct {
	Deed Deed
	Path string
}

// These bound what waits for TakeTouches, and how long: a background job or a server may never end a call.
const (
	touchBatch    = 1024
	touchPatience = 250 * time.Millisecond
)

type touches struct {
	mu      sync.Mutex
	pending []Touch
	due     func() // nil if nobody listens
	isTimed bool
}

// WatchTouches starts the record. It calls due when TakeTouches is due.
//
// Precondition: the guard is not in use yet.
func (g *Guard) WatchTouches(due func()) { g.touches.due = due }

// TakeTouches returns the deeds since its last call, in order.
func (g *Guard) TakeTouches() (taken []Touch) {
	g.touches.mu.Lock()
	defer g.touches.mu.Unlock()
	taken, g.touches.pending = g.touches.pending, nil
	return taken
}

func (t *touches) add(touch Touch) {
	t.mu.Lock()
	t.pending = append(t.pending, touch)
	isFull := len(t.pending) >= touchBatch
	if !t.isTimed {
		t.isTimed = true
		time.AfterFunc(touchPatience, t.remind)
	}
	t.mu.Unlock()
	if isFull {
		t.due()
	}
}

func (t *touches) remind() {
	t.mu.Lock()
	waiting := len(t.pending)
	t.isTimed = false
	t.mu.Unlock()
	if waiting > 0 {
		t.due()
	}
}

func (g *Guard) isWatched(path string) bool {
	if g.touches.due == nil || path == "" {
		return false
	}
	at, _ := g.Rules().locate(path)
	return at.area.Zone == Root
}

// touched records a deed unless err says that it failed. It returns err.
func (g *Guard) touched(err error, deed Deed, path string) error {
	if err == nil && g.isWatched(path) {
		g.touches.add(Touch{deed, path})
	}
	return err
}

// altered is touched for a change in place, which shows under each hard link of the file.
func (g *Guard) altered(err error, p *place) error {
	if err != nil || p.kind() != File || !g.isWatched(p.path) {
		return err
	}
	g.touches.add(Touch{Altered, p.path})
	if p.stat.Nlink > 1 || (p.isUnlinked && p.stat.Nlink > 0) {
		g.touches.add(Touch{AlteredAlias, InodeName(p.stat.Dev, p.stat.Ino)})
	}
	return nil
}

// touchedFile is touched for an object that may be a folder, which is not recorded.
func (g *Guard) touchedFile(err error, deed Deed, path string, kind Kind) error {
	if kind == Dir {
		return err
	}
	return g.touched(err, deed, path)
}

// arrival is the deed of putting a file at p.
func (p *place) arrival() Deed {
	if p.exists() {
		return Altered
	}
	return Made
}

// touchedByRename records a rename that has succeeded.
func (g *Guard) touchedByRename(from, to *place, exchange bool) {
	arrive := func(moved, at *place) {
		deed := at.arrival()
		if moved.kind() == Dir {
			deed = MovedIn
		}
		_ = g.touched(nil, deed, at.path)
	}
	if exchange {
		arrive(to, from)
	} else {
		_ = g.touched(nil, Removed, from.path)
	}
	arrive(from, to)
}
