package audit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
)

// A session's touches have a file of their own, outside the chain: one install
// of packages would otherwise rotate a month of records away.
const (
	touchFolder = "changes"
	// touchHeader starts the file. Each entry is a deed, a path and a NUL.
	touchHeader = "supervisor changes 1\x00"
	// touchesCut is the last entry of a file that has reached maxTouchBytes.
	touchesCut = "!\x00"

	maxTouchBytes = 32 << 20
	// A session's first touch removes the files that nobody has added to for keepTouches,
	// and then the oldest while all hold more than maxAllTouches.
	keepTouches   = 7 * 24 * time.Hour
	maxAllTouches = 256 << 20
	// pruneEvery is how many sessions share one look at the old files.
	pruneEvery = 16
)

type touchFile struct {
	fd, size int
	seed     maphash.Seed
	// last spares a watcher or a repeated build from filling the file. It is nil before the first touch.
	last map[uint64]pathguard.Deed
	// stopped is set once the list can no longer be complete.
	stopped bool
}

// Touches adds to the list of what the session changed in its roots.
func (l *Log) Touches(touches []pathguard.Touch) error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	f := &l.touches
	if f.stopped || l.closed {
		return nil
	}
	var out []byte
	if f.last == nil {
		if err := f.create(l.writer.file.folder+"/"+touchFolder, l.writer.session); err != nil {
			return l.loseTouches(err)
		}
		out = []byte(touchHeader)
		_ = l.writer.write(members(nil).name("kind", kindChanges)) // a failure is counted as lost
	}
	for _, t := range touches {
		if key := maphash.String(f.seed, t.Path); f.last[key] != t.Deed {
			f.last[key] = t.Deed
			out = append(append(append(out, byte(t.Deed)), t.Path...), 0)
		}
	}
	if f.size += len(out); f.size > maxTouchBytes {
		out, f.stopped = []byte(touchesCut), true
	}
	if err := sys.WriteAll(f.fd, out); err != nil {
		return l.loseTouches(err)
	}
	return nil
}

// loseTouches counts the list as a lost record, so that the session is known to be incomplete.
func (l *Log) loseTouches(err error) error {
	l.touches.stopped = true
	l.writer.lost++
	return inLog(l.writer.file.folder, err)
}

func (f *touchFile) create(folder, session string) error {
	dir, _, err := makeFolder(folder)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	if f.seed = maphash.MakeSeed(); maphash.String(f.seed, session)%pruneEvery == 0 {
		pruneTouches(dir, time.Now())
	}
	if f.fd, _, err = openFile(dir, session, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL); err == nil {
		f.last = map[uint64]pathguard.Deed{}
	}
	return err
}

func (f *touchFile) close() {
	if f.last != nil {
		unix.Close(f.fd)
	}
	*f = touchFile{stopped: true}
}

// pruneTouches does what it can: a file that stays costs only room.
func pruneTouches(dir int, now time.Time) {
	type file struct {
		name          string
		size, written int64
	}
	var files []file
	_ = sys.EachEntry(dir, ".", func(name string, _ uint8) bool {
		var st unix.Stat_t
		if unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil {
			files = append(files, file{strings.Clone(name), st.Blocks * 512, st.Mtim.Nano()})
		}
		return true
	})
	slices.SortFunc(files, func(a, b file) int { return cmp.Compare(b.written, a.written) })
	var total int64
	for _, f := range files {
		if total += f.size; total > maxAllTouches || now.Sub(time.Unix(0, f.written)) > keepTouches {
			_ = unix.Unlinkat(dir, f.name, 0)
		}
	}
}

// ReadTouches returns what a session changed, in order, and whether that is all of it. Its
// error is fs.ErrNotExist if the session changed nothing, or its list has been removed.
func ReadTouches(folder, session string) (touches []pathguard.Touch, whole bool, err error) {
	if strings.ContainsAny(session, "/.") {
		return nil, false, fmt.Errorf("%q is no session", session)
	}
	name := folder + "/" + touchFolder + "/" + session
	data, err := sys.ReadFile(unix.AT_FDCWD, name, 0, maxTouchBytes+len(touchesCut))
	if err == nil {
		touches, whole, err = parseTouches(data)
	}
	if err != nil {
		return nil, false, fmt.Errorf("%s: %w", name, err)
	}
	return touches, whole, nil
}

func parseTouches(data []byte) (touches []pathguard.Touch, whole bool, err error) {
	rest, ok := bytes.CutPrefix(data, []byte(touchHeader))
	if !ok {
		return nil, false, errors.New("it is damaged, or from a later release")
	}
	for text := string(rest); text != ""; {
		entry, after, ended := strings.Cut(text, "\x00")
		if !ended || len(entry) < 2 || entry[1] != '/' {
			return touches, false, nil
		}
		touches, text = append(touches, pathguard.Touch{Deed: pathguard.Deed(entry[0]), Path: entry[1:]}), after
	}
	return touches, true, nil
}
