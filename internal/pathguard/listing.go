package pathguard

import (
	"errors"
	"path"
	"slices"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

const (
	// A folder that changed this recently can change again within the same tick of the file
	// system's clock, and so without a new time stamp. Some count only in seconds, or in twos.
	clockTick = 20 * time.Millisecond
	slowTick  = 2 * time.Second
	// A folder with more entries is too costly to list after each change, so the kernel is asked
	// which names are new. That is kept for these, since a user has few watches and each is slow to close.
	crowded = 256
	// A network file system reports no changes that others make. So a crowded folder
	// that has changed is listed in any case, after this many times the length of its last listing.
	patience = 50
)

// A listing is the state in which a top was when its secret files were last looked for.
type listing struct {
	top     string
	handle  int // on the top, to spare each verdict a walk; -1 to go by its path
	began   time.Time
	trusted time.Time // until when the news may stand in for a listing
	stamp   stamp
	links   []linkEnd // of the secret and instruction files that may be links
	entries int
	isWhole bool
	closed  string    // a folder whose mode kept it from being whole
	news    *newNames // nil unless the folder is crowded and has changed
}

// A stamp is zero for a folder that is out of sight.
type stamp struct {
	folder  fileID
	changed unix.Timespec
}

func (l listing) stampNow() stamp {
	var st unix.Stat_t
	if (l.handle < 0 || unix.Fstat(l.handle, &st) != nil || st.Nlink == 0) && unix.Stat(l.top, &st) != nil {
		return stamp{}
	}
	return stamp{idOf(&st), st.Ctim}
}

// isFinal reports whether any change after a moment gives the folder another stamp.
func (s stamp) isFinal(at time.Time) bool {
	tick := clockTick
	if s.changed.Nsec == 0 {
		tick += slowTick
	}
	return at.Sub(time.Unix(s.changed.Unix())).Abs() > tick
}

// A linkEnd is the file that a link led to. That can change with no change to the link's folder.
type linkEnd struct {
	link string
	end  fileID // zero if there was none
}

func endOf(link string) fileID {
	var st unix.Stat_t
	if unix.Stat(link, &st) != nil {
		return fileID{}
	}
	return idOf(&st)
}

// unlisted is the listing before the first. Only a root's own folder gets a handle: another
// can be mounted over or unmounted by a grant.
func unlisted(top string, rules *Rules) listing {
	if at, _ := rules.locate(top); at.area.Zone == Root && !at.area.Lent {
		if handle, err := sys.Pin(unix.AT_FDCWD, top); err == nil {
			return listing{top: top, handle: handle}
		}
	}
	return listing{top: top, handle: -1}
}

// next starts the listing that follows l.
func (l listing) next() listing {
	next := listing{top: l.top, handle: l.handle, began: time.Now(), stamp: l.stampNow(), news: l.news}
	if next.news != nil && next.stamp.folder != l.stamp.folder {
		unix.Close(next.news.fd)
		next.news = nil
	}
	if next.news == nil && l.entries > crowded {
		next.news = watchNames(l.top)
	}
	return next
}

// note returns the path of an entry that matters, and remembers where it leads if it may be a link.
func (l *listing) note(name string, kind uint8) string {
	file := path.Join(l.top, name)
	if kind != unix.DT_REG {
		l.links = append(l.links, linkEnd{file, endOf(file)})
	}
	return file
}

func (l listing) finish(isWhole bool) listing {
	l.isWhole, l.trusted = isWhole, time.Now().Add(patience*time.Since(l.began))
	return l
}

func (l listing) hasLooseEnds() bool {
	return !l.isWhole || slices.ContainsFunc(l.links, func(e linkEnd) bool { return endOf(e.link) != e.end })
}

// mayBeStale costs one stat, and one more for each link.
func (l listing) mayBeStale() bool {
	return l.hasLooseEnds() || !l.stamp.isFinal(l.began) || l.stampNow() != l.stamp
}

// isStale uses up the news, so its caller must hold the lock until it has listed again.
func (l listing) isStale(matters func(name string) bool) bool {
	if l.news == nil || l.hasLooseEnds() || time.Now().After(l.trusted) {
		return l.mayBeStale()
	}
	return l.stampNow().folder != l.stamp.folder || l.news.mayHold(matters)
}

// newNames is an inotify queue of the names that have appeared in a folder.
// The kernel adds one before the call that made it returns.
type newNames struct {
	fd     int
	buffer [4096]byte
}

// watchNames returns nil if the kernel refuses. The folder is then listed after each change.
func watchNames(folder string) *newNames {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	if _, err := unix.InotifyAddWatch(fd, folder, unix.IN_CREATE|unix.IN_MOVED_TO); err != nil {
		unix.Close(fd)
		return nil
	}
	return &newNames{fd: fd}
}

// mayHold empties the queue. An event without a name says that some were lost.
func (n *newNames) mayHold(isWanted func(name string) bool) (found bool) {
	for {
		size, err := unix.Read(n.fd, n.buffer[:])
		if err != nil {
			return found || !errors.Is(err, unix.EAGAIN)
		}
		for rest := n.buffer[:size]; len(rest) > 0; {
			end := unix.SizeofInotifyEvent + (*unix.InotifyEvent)(unsafe.Pointer(&rest[0])).Len
			name := strings.TrimRight(string(rest[unix.SizeofInotifyEvent:end]), "\x00")
			found, rest = found || name == "" || isWanted(name), rest[end:]
		}
	}
}
