package pathguard

import (
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// writeBits is held for writing while a bit is lent, so that no other call relies on that bit or sets a mode meanwhile.
var writeBits sync.RWMutex

// despiteMode calls change, for root with the owner's write bit on each of the objects. Programs such as tar
// count on root's right to ignore that bit, and no jail has the capability. A negative handle is skipped.
//
// Invariant: this opens nothing, since a bit is lent only where the caller may set it with chmod.
func (g *Guard) despiteMode(c *Caller, change func() error, objects ...int) error {
	if c == nil || !g.spec.AsRoot || unix.Getuid() != 0 {
		return change()
	}
	writeBits.RLock()
	anyLacks := slices.ContainsFunc(objects, lacksWriteBit)
	if writeBits.RUnlock(); !anyLacks {
		return change()
	}
	writeBits.Lock()
	defer writeBits.Unlock()
	for _, object := range objects {
		if mode, ok := g.lendWriteBit(object); ok {
			defer func() { _ = unix.Chmod(sys.FDPath(object), mode) }() // it has just worked
		}
	}
	return change()
}

// lacksWriteBit is false for a FIFO, whose open could hold the lock for ever.
func lacksWriteBit(object int) bool {
	var st unix.Stat_t
	return object >= 0 && unix.Fstat(object, &st) == nil && st.Mode&unix.S_IWUSR == 0 && (kindOf(st.Mode) == File || kindOf(st.Mode) == Dir)
}

// lendWriteBit returns the mode to restore.
func (g *Guard) lendWriteBit(object int) (mode uint32, ok bool) {
	if !lacksWriteBit(object) {
		return 0, false
	}
	handle, err := unix.FcntlInt(uintptr(object), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return 0, false
	}
	p, err := g.placeOf(handle)
	defer p.close()
	// The kernel would drop the set-group-ID bit of another group.
	if mode = p.stat.Mode & 0o7777; err != nil || p.path == "" || (mode&unix.S_ISGID != 0 && int(p.stat.Gid) != unix.Getgid()) {
		return 0, false
	}
	return mode, g.judge(Chmod, &p).Effect == Allow && unix.Chmod(sys.FDPath(object), mode|unix.S_IWUSR) == nil
}
