package pathguard

import (
	"slices"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// despiteMode calls change, for root with the owner's write bit on each of the folders. Programs such as tar
// count on root's right to ignore that bit, and no jail has the capability. A negative handle is skipped.
//
// Invariant: this opens nothing, since a bit is lent only where the caller may set it with chmod. No file
// gets one: it may be the host's, handed in as a stream, and its open may wait for a lease.
func (g *Guard) despiteMode(c *Caller, change func() error, folders ...int) error {
	if c == nil || !g.spec.AsRoot || unix.Getuid() != 0 {
		return change()
	}
	g.modes.RLock()
	anyLacks := slices.ContainsFunc(folders, func(folder int) bool {
		var st unix.Stat_t
		return folder >= 0 && unix.Fstat(folder, &st) == nil && lacksWriteBit(&st)
	})
	if g.modes.RUnlock(); !anyLacks {
		return change()
	}
	g.modes.Lock()
	defer g.modes.Unlock()
	for _, folder := range folders {
		if mode, ok := g.lendWriteBit(folder); ok {
			defer func() { _ = unix.Chmod(sys.FDPath(folder), mode) }() // it has just worked
		}
	}
	return change()
}

// lacksWriteBit is false for a folder from which a chmod would drop the set-group-ID bit of another group.
func lacksWriteBit(st *unix.Stat_t) bool {
	return st.Mode&(unix.S_IFMT|unix.S_IWUSR) == unix.S_IFDIR && (st.Mode&unix.S_ISGID == 0 || int(st.Gid) == unix.Getgid())
}

// lendWriteBit returns the mode to restore. That comes from the look that found the bit missing, since another jail may be lending it too.
func (g *Guard) lendWriteBit(folder int) (mode uint32, ok bool) {
	handle, err := unix.FcntlInt(uintptr(folder), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return 0, false
	}
	p, err := g.placeOf(handle)
	defer p.close()
	if mode = p.stat.Mode & 0o7777; err != nil || p.path == "" || !lacksWriteBit(&p.stat) || g.judge(Chmod, &p).Effect != Allow {
		return 0, false
	}
	return mode, unix.Chmod(sys.FDPath(folder), mode|unix.S_IWUSR) == nil
}
