package pathguard

import "sync"

// Deed is what the jail did to a name in a root. The values are stored, and keep their meaning.
type Deed byte

// The deeds.
const (
	Made    Deed = 'c'
	Altered Deed = 'w' // opened for writing, replaced, or given another mode
	Removed Deed = 'd'
	// MovedIn stands for all that lies in a folder.
	MovedIn Deed = 't'
)

// Touch is one deed.
type Touch struct {
	Deed Deed
	Path string
}

// touchBatch bounds what waits for TakeTouches.
const touchBatch = 1024

type touches struct {
	mu      sync.Mutex
	pending []Touch
	full    func() // nil if nobody listens
}

// WatchTouches starts the record. It calls full when TakeTouches is due.
//
// Precondition: the guard is not in use yet.
func (g *Guard) WatchTouches(full func()) { g.touches.full = full }

// TakeTouches returns the deeds since its last call, in order.
func (g *Guard) TakeTouches() (taken []Touch) {
	g.touches.mu.Lock()
	defer g.touches.mu.Unlock()
	taken, g.touches.pending = g.touches.pending, nil
	return taken
}

// touched records a deed unless err says that it failed. It returns err.
func (g *Guard) touched(err error, deed Deed, path string) error {
	t := &g.touches
	if err != nil || t.full == nil || path == "" {
		return err
	}
	if at, _ := g.Rules().locate(path); at.area.Zone != Root {
		return nil
	}
	t.mu.Lock()
	t.pending = append(t.pending, Touch{deed, path})
	isFull := len(t.pending) >= touchBatch
	t.mu.Unlock()
	if isFull {
		t.full()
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
