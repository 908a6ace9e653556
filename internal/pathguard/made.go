package pathguard

import (
	"errors"
	"maps"
	"path"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/traces"
)

const (
	// claimPatience bounds the wait for a claim that is on its way. Only the claiming call itself waits that long.
	claimPatience = 100 * time.Millisecond
	// keptClaims is how many claims are kept before those of deleted entries are dropped.
	keptClaims = 1 << 14
)

// made knows the entries that the jail has made in its shared areas.
//
// Invariant: an entry is the jail's only under the name and identity that a call of the guard's gave it.
type made struct {
	ledger *traces.Ledger

	mu      sync.Mutex
	entries map[string]traces.Identity
	pruneAt int
	pending map[string]chan struct{}
}

func newMade(folder string) *made {
	return &made{ledger: traces.NewLedger(folder), entries: map[string]traces.Identity{}, pending: map[string]chan struct{}{}}
}

// entryIn returns the entry of an area that holds a path, or nothing for the area itself.
func entryIn(area *Area, absolute string) string {
	if len(absolute) <= len(area.Path) {
		return ""
	}
	name, _, _ := strings.Cut(absolute[len(area.Path)+1:], "/")
	return absolute[:len(area.Path)+1+len(name)]
}

func (m *made) holds(entry string, id traces.Identity) bool {
	m.mu.Lock()
	own, pending := m.entries[entry] == id, m.pending[entry]
	m.mu.Unlock()
	if own || pending == nil {
		return own
	}
	select {
	case <-pending:
	case <-time.After(claimPatience):
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.entries[entry] == id
}

// admits reports whether a path in a shared area leads into nothing, or into an entry of the jail's.
func (m *made) admits(op Op, area *Area, absolute string) bool {
	entry := entryIn(area, absolute)
	if entry == "" {
		return op == Read
	}
	for last := (traces.Identity{}); ; {
		id, err := traces.Identify(unix.AT_FDCWD, entry)
		if err != nil || id == last {
			return errors.Is(err, unix.ENOENT)
		}
		if last = id; m.holds(entry, id) { // if not, the jail may have replaced it just now
			return true
		}
	}
}

// admitsObject is admits for an object that was found. The name may be another's by now, or
// the object may be one that the host deleted while the jail held a handle on it.
func (m *made) admitsObject(area *Area, p *place) bool {
	entry := entryIn(area, p.path)
	if entry == "" || !p.exists() || p.stat.Ino == 0 {
		return true
	}
	if entry == p.path && p.object > 0 {
		id, err := traces.Identify(p.object, "")
		return err == nil && m.holds(entry, id)
	}
	id, err := traces.Identify(unix.AT_FDCWD, entry)
	switch {
	case err != nil || !m.holds(entry, id):
		return false
	case entry == p.path:
		return id.Inode == p.stat.Ino
	case p.object <= 0 || (p.stat.Nlink > 0 && p.dir >= 0):
		return true
	}
	// It was found by a handle. It can have lost this name and kept another.
	held, err := traces.Identify(p.object, "")
	named, _ := traces.Identify(unix.AT_FDCWD, p.path) // no object has the zero identity
	return err == nil && (held == named || (id.Born != 0 && held.Born >= id.Born))
}

func (m *made) claim(entry string, id traces.Identity) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.entries) > m.pruneAt+keptClaims {
		maps.DeleteFunc(m.entries, func(entry string, _ traces.Identity) bool {
			_, err := traces.Identify(unix.AT_FDCWD, entry)
			return err != nil
		})
		m.pruneAt = 2 * len(m.entries)
	}
	m.entries[entry] = id
}

// isSharedEntry reports whether a real path names an entry of a shared area itself.
func (g *Guard) isSharedEntry(absolute string) bool {
	if !g.spec.SharesHost() {
		return false
	}
	at, _ := g.Rules().locate(absolute)
	return at.area.Shared && path.Dir(absolute) == at.area.Path
}

// making calls create, which puts a new object at p, and makes that the jail's own.
func (g *Guard) making(p *place, create func() error) error {
	if !g.isSharedEntry(p.path) {
		return create()
	}
	m, done := g.made, make(chan struct{})
	for waits := true; waits; {
		m.mu.Lock()
		other := m.pending[p.path]
		if waits = other != nil; !waits {
			m.pending[p.path] = done
		}
		if m.mu.Unlock(); waits {
			<-other
		}
	}
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.pending, p.path)
		close(done)
	}()
	if err := create(); err != nil {
		return err
	}
	if id, err := traces.Identify(p.dir, p.name); err == nil {
		m.claim(p.path, id)
		m.ledger.Note(traces.Trace{Identity: id, Name: p.path})
	}
	return nil
}

// makeFile opens a new file at p. O_EXCL keeps the open from reaching an object that nobody has judged.
func (g *Guard) makeFile(c *Caller, p *place, flags int, mode uint32) (fd int, err error) {
	err = g.makeIn(c, p, func() (err error) {
		fd, err = c.openNew(p.dir, p.name, flags|creationFlags, mode)
		return err
	})
	return fd, err
}

// claimUnnamed lets the jail reopen and link a file that it made with O_TMPFILE.
func (g *Guard) claimUnnamed(fd int) {
	if !g.spec.SharesHost() {
		return
	}
	name, _ := g.PathOf(fd) // no path is no entry
	if name = strings.TrimSuffix(name, deletedSuffix); g.isSharedEntry(name) {
		if id, err := traces.Identify(fd, ""); err == nil {
			g.made.claim(name, id)
		}
	}
}

// Ledger returns the list of what a jail that shares the host has to remove at its end.
func (g *Guard) Ledger() *traces.Ledger { return g.made.ledger }
