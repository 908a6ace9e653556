package broker

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/filter"
	"supervisor/internal/sys"
)

// The broker is not told when the jail closes a socket, so it looks for those that
// nobody has any more: soon after one is made, and ever more rarely while none is.
const (
	firstSweep = 200 * time.Millisecond
	lastSweep  = 10 * time.Second
	// maxCopies bounds the sockets that neither listen nor are connected.
	maxCopies = 1 << 16
)

// copies are the broker's own descriptors of such sockets, by inode.
type copies struct {
	mu    sync.Mutex
	held  map[uint64]*held
	timer *time.Timer
	pause time.Duration // zero while no sweep is due
}

type held struct {
	of      *copies
	inode   uint64
	family  int
	maker   int // the thread, where a sweep looks first
	isNamed atomic.Bool
	// wasMissed spares a socket that is on its way to a process for one sweep.
	wasMissed atomic.Bool

	mu       sync.Mutex // held from take to release
	fd       int        // -1 once dropped
	hasTried bool       // to connect
}

var copyLimit = sync.OnceValue(func() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // it cannot fail
	return int(min(limit.Cur/2, maxCopies))        // the rest is for files
})

func (c *copies) keep(fd, family, maker int) error {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for waited := 0; len(c.held) >= copyLimit(); waited++ {
		if waited == 4 {
			return unix.ENOBUFS
		}
		c.sweepSoon()
		c.mu.Unlock()
		time.Sleep(firstSweep)
		c.mu.Lock()
	}
	own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		c.held[st.Ino] = &held{of: c, inode: st.Ino, family: family, maker: maker, fd: own}
		c.sweepSoon()
	}
	return err
}

// Precondition: the mutex is held.
func (c *copies) sweepSoon() {
	if c.timer == nil {
		c.timer = time.AfterFunc(firstSweep, c.sweep)
	} else if c.pause != firstSweep {
		c.timer.Reset(firstSweep)
	}
	c.pause = firstSweep
}

// stranger is a socket of which the broker has no copy.
type stranger struct {
	inode uint64
	isUDP bool
}

// take returns the copy of the caller's socket A, for its use alone until release, or else what is known of that socket.
func (c *copies) take(call *call) (*held, stranger, error) {
	var st unix.Stat_t
	entry := "/proc/" + strconv.Itoa(int(call.memory)) + "/fd/" + strconv.Itoa(call.int(filter.A))
	if err := unix.Stat(entry, &st); errors.Is(err, unix.ENOENT) {
		return nil, stranger{}, unix.EBADF
	} else if err = errors.Join(err, call.confirm()); err != nil {
		return nil, stranger{}, err
	} else if st.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return nil, stranger{}, unix.ENOTSOCK
	}
	c.mu.Lock()
	s := c.held[st.Ino]
	c.mu.Unlock()
	if s != nil {
		if s.mu.Lock(); s.fd >= 0 {
			s.wasMissed.Store(false)
			return s, stranger{}, nil
		}
		s.release()
	}
	var protocol [32]byte
	_, _ = unix.Getxattr(entry, "system.sockprotoname", protocol[:]) // it only chooses the error
	return nil, stranger{inode: st.Ino, isUDP: string(protocol[:3]) == "UDP"}, nil
}

func (s *held) release() { s.mu.Unlock() }

// drop closes the copy, so that the socket ends when the jail closes it.
//
// Precondition: it has been taken.
func (s *held) drop() {
	if s.fd >= 0 {
		unix.Close(s.fd)
		s.fd = -1
		s.of.mu.Lock()
		defer s.of.mu.Unlock()
		delete(s.of.held, s.inode)
	}
}

func (s *held) dropIfIdle() bool {
	if !s.mu.TryLock() {
		return false
	}
	defer s.release()
	s.drop()
	return true
}

func (c *copies) sweep() {
	c.mu.Lock()
	all, pause := maps.Clone(c.held), min(2*c.pause, lastSweep)
	c.pause = 0
	c.mu.Unlock()
	closed := unused(maps.Clone(all))
	for inode, s := range all {
		if isMissed := closed[inode] != nil; s.wasMissed.Swap(isMissed) && isMissed {
			s.dropIfIdle()
		} else if isMissed {
			pause = firstSweep
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pause == 0 && len(c.held) > 0 {
		c.pause = max(pause, firstSweep)
		c.timer.Reset(c.pause)
	}
}

// dropClosedNames reports whether it has freed a port or a name.
func (c *copies) dropClosedNames() (freed bool) {
	c.mu.Lock()
	named := maps.Clone(c.held)
	c.mu.Unlock()
	maps.DeleteFunc(named, func(_ uint64, s *held) bool { return !s.isNamed.Load() })
	for _, s := range unused(named) {
		freed = s.dropIfIdle() || freed
	}
	return freed
}

// unused takes from sockets each that a process of the jail has, and returns the rest.
func unused(sockets map[uint64]*held) map[uint64]*held {
	own := strconv.Itoa(unix.Getpid())
	search := func(process string) {
		folder := "/proc/" + process + "/fd/"
		_ = sys.EachEntry(unix.AT_FDCWD, folder, func(name string, _ uint8) bool { // one that has ended has none
			target, err := sys.Readlink(unix.AT_FDCWD, folder+name)
			if number, isSocket := strings.CutPrefix(target, "socket:["); isSocket {
				inode, _ := strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 64) // zero is no socket's
				delete(sockets, inode)
			}
			return len(sockets) > 0 && !errors.Is(err, unix.EACCES) // Landlock hides those of the host's processes
		})
	}
	searched := map[int]bool{}
	for _, s := range slices.Collect(maps.Values(sockets)) {
		if sockets[s.inode] != nil && !searched[s.maker] {
			searched[s.maker] = true
			search(strconv.Itoa(s.maker))
		}
	}
	if len(sockets) > 0 {
		_ = sys.EachEntry(unix.AT_FDCWD, "/proc", func(name string, _ uint8) bool { // it is there, or no call could be served
			if name[0] >= '1' && name[0] <= '9' && name != own {
				search(name)
			}
			return len(sockets) > 0
		})
	}
	return sockets
}
