package pathguard

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// maxDrafts bounds the guarded files that the jail may have open for writing.
const maxDrafts = 256

// A draft is the private copy that takes the writes to a guarded file.
type draft struct {
	guard   *Guard // of the call that opened it
	content int    // the guard's own descriptor
	place   place  // without its object
	mode    uint32
	// isLock marks the draft of a config.lock. It is accepted when its lock is renamed,
	// and any other when it is closed.
	isLock bool
	// stub is the real, empty file that stands for a new one meanwhile. The handle keeps
	// the inode's number from going to a file of the host's git.
	stub   fileID
	stubFD int
}

func (d *draft) close() {
	unix.Close(d.content)
	unix.Close(d.place.dir)
	unix.Close(d.stubFD)
}

type drafts struct {
	accepting sync.Mutex // one read, check and replacement at a time

	unclosed atomic.Int32 // drafts that wait to be closed

	mu   sync.Mutex
	open []*draft
}

// openDraft gives the caller a private copy of content, for the file at p.
func (g *Guard) openDraft(c *Caller, p *place, v Verdict, how How, content []byte) (int, error) {
	if p.dir < 0 {
		return -1, v.refusal(Write, p.path)
	}
	if p.exists() {
		if err := unix.Faccessat(p.dir, p.name, unix.W_OK, 0); err != nil {
			return -1, err
		}
	}
	mask := 0o022
	if c != nil {
		var err error
		if mask, err = c.number("Umask", 8); err != nil {
			return -1, err
		}
	}
	d := &draft{guard: g, isLock: v.at.git.part == gitConfigLock, stubFD: -1, mode: how.Mode &^ uint32(mask)}
	d.place = place{object: -1, name: p.name, path: p.path, linkFormat: p.linkFormat}
	fd, err := g.prepareDraft(d, p.dir, how.Flags, content)
	if err != nil {
		return -1, err
	}
	if err := g.register(d, !p.exists()); err != nil {
		unix.Close(fd)
		d.close()
		return -1, err
	}
	return fd, nil
}

// prepareDraft returns the caller's descriptor. It carries a lock, which
// the kernel drops with its last copy: that is how the guard sees the close.
func (g *Guard) prepareDraft(d *draft, dir, flags int, content []byte) (fd int, err error) {
	if d.place.dir, err = unix.FcntlInt(uintptr(dir), unix.F_DUPFD_CLOEXEC, 0); err != nil {
		return -1, err
	}
	if d.content, err = memoryFile(content, d.mode); err == nil {
		if fd, err = g.reopen(d.content, flags&^unix.O_DIRECT); err == nil {
			if err = unix.Flock(fd, unix.LOCK_EX); err == nil {
				return fd, nil
			}
			unix.Close(fd)
		}
	}
	d.close()
	return -1, err
}

func (g *Guard) register(d *draft, isNew bool) error {
	ds := &g.drafts
	ds.mu.Lock()
	defer ds.mu.Unlock()
	ds.open = slices.DeleteFunc(ds.open, func(old *draft) bool {
		abandoned := old.stub != fileID{} && !old.holdsStub()
		if abandoned {
			if old.close(); !old.isLock {
				ds.unclosed.Add(-1)
			}
		}
		return abandoned
	})
	if len(ds.open) >= maxDrafts {
		return unix.ENFILE
	}
	if isNew {
		if err := d.makeStub(); err != nil {
			return err
		}
	}
	if !d.isLock {
		watcher, err := g.reopen(d.content, unix.O_RDONLY)
		if err != nil {
			return err
		}
		ds.unclosed.Add(1)
		go g.settleWhenClosed(watcher)
	}
	ds.open = append(ds.open, d)
	return nil
}

// makeStub lets stat find a new file at once, and as a lock keeps the host's git out.
func (d *draft) makeStub() (err error) {
	if d.stubFD, err = sys.Open(d.place.dir, d.place.name, unix.O_RDONLY|creationFlags, d.mode, 0); err != nil {
		return err
	}
	var st unix.Stat_t
	err = unix.Fstat(d.stubFD, &st)
	d.stub = idOf(&st)
	return err
}

func (d *draft) holdsStub() bool {
	var st unix.Stat_t
	return unix.Fstatat(d.place.dir, d.place.name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil && idOf(&st) == d.stub
}

func (ds *drafts) dropStubs() {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	for _, d := range ds.open {
		d.dropStub()
	}
}

func (d *draft) dropStub() {
	if d.holdsStub() {
		_ = unix.Unlinkat(d.place.dir, d.place.name, 0) // git says what to do about one that stays
	}
}

func (g *Guard) settleWhenClosed(watcher int) {
	for errors.Is(unix.Flock(watcher, unix.LOCK_SH), unix.EINTR) {
		continue
	}
	unix.Close(watcher)
	g.Settle()
}

// AwaitsClose reports whether the guard is waiting for some file to be closed.
func (g *Guard) AwaitsClose() bool {
	return g.drafts.unclosed.Load() != 0 || g.tracked.writing.Load() != 0
}

// Settle accepts or refuses each draft that has been closed. The broker calls it
// before every operation, so that a program finds the file that it just wrote.
func (g *Guard) Settle() {
	ds := &g.drafts
	if !g.AwaitsClose() {
		return
	}
	g.tracked.settle()
	ds.mu.Lock()
	defer ds.mu.Unlock()
	ds.open = slices.DeleteFunc(ds.open, func(d *draft) bool {
		if d.isLock || !d.isClosed() {
			return false
		}
		if err := d.guard.acceptDraft(d, &d.place); err != nil {
			refusal, ok := errors.AsType[*Refusal](err)
			if !ok {
				refusal = &Refusal{Op: Write, Path: d.place.path, Rule: RuleGitConfig, Detail: err.Error()}
			}
			refusal.Silent = true
			d.dropStub()
			g.announce(refusal)
		}
		d.close()
		ds.unclosed.Add(-1)
		return true
	})
}

func (d *draft) isClosed() bool {
	return unix.Flock(d.content, unix.LOCK_SH|unix.LOCK_NB) == nil
}

// acceptDraft works on a snapshot: the jail may still be writing to the draft.
func (g *Guard) acceptDraft(d *draft, at *place) error {
	content, err := sys.ReadAll(d.content, maxConfigSize)
	if errors.Is(err, sys.ErrTooLarge) {
		return unix.EFBIG
	} else if err != nil {
		return err
	}
	// A program sets the mode on its descriptor, as cp and tar do, or on the name, as git does.
	var st unix.Stat_t
	if unix.Fstat(d.content, &st) == nil && st.Mode&0o777 != memoryMode(d.mode) {
		return g.accept(at, content, st.Mode, true)
	} else if unix.Fstat(d.stubFD, &st) == nil {
		return g.accept(at, content, st.Mode, false)
	}
	return g.accept(at, content, d.mode, false)
}

// commitLock is the rename of a config.lock that the jail made over the config at to.
func (g *Guard) commitLock(lock, to *place, v Verdict) error {
	ds := &g.drafts
	ds.mu.Lock()
	defer ds.mu.Unlock()
	i := slices.IndexFunc(ds.open, func(d *draft) bool { return d.isLock && d.stub == idOf(&lock.stat) })
	if i < 0 || lock.path != to.path+".lock" {
		return v.refusal(Move, lock.path)
	}
	if err := g.acceptDraft(ds.open[i], to); err != nil {
		return err
	}
	ds.open[i].close()
	ds.open = slices.Delete(ds.open, i, i+1)
	return unix.Unlinkat(lock.dir, lock.name, 0)
}
