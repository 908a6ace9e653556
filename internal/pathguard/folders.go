package pathguard

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// A program works in one folder for a while. Pinning and naming that folder for
// each call would be a third of the call's cost, so both are kept briefly.
const (
	maxKnownFolders = 4
	// knownFor bounds how long a path can be out of date after the host has moved
	// the folder. A move by any jail leaves its verdicts as they were.
	knownFor = 5 * time.Millisecond
	doubtFor = time.Second
)

// A folder is a pinned folder and, if it is known, its real path.
type folder struct {
	fd   int // -1 for none
	path string
	kept bool // it belongs to the caller's memory, and stays open
}

var noFolder = folder{fd: -1}

func (f *folder) close() {
	if f.fd >= 0 && !f.kept {
		unix.Close(f.fd)
	}
	*f = noFolder
}

type folderID struct {
	mount, inode uint64
	major, minor uint32
}

type knownFolder struct {
	folder
	id      folderID
	workers []int // the threads known to have it as their working directory
	moves   uint64
	until   time.Duration
}

func (c *Caller) forget(oldest int) {
	for _, known := range c.folders[:oldest] {
		unix.Close(known.fd)
	}
	c.folders = slices.Delete(c.folders, 0, oldest)
}

func identify(dir int, name string, flags int) (folderID, bool) {
	var st unix.Statx_t
	err := unix.Statx(dir, name, flags|unix.AT_STATX_DONT_SYNC, unix.STATX_INO|unix.STATX_MNT_ID|unix.STATX_TYPE, &st)
	return folderID{st.Mnt_id, st.Ino, st.Dev_major, st.Dev_minor}, err == nil && kindOf(uint32(st.Mode)) == Dir
}

// baseFolder returns the folder that a relative path of the caller starts from.
func (g *Guard) baseFolder(c *Caller, fd int) (folder, error) {
	now, moves := time.Since(epoch), g.moves.Load()
	if known := g.recall(c, fd, now, moves); known != nil {
		return known.folder, nil
	}
	pinned, err := g.pinDescriptor(c, fd)
	if err != nil {
		return noFolder, err
	}
	base := folder{fd: pinned}
	id, isDir := identify(pinned, "", unix.AT_EMPTY_PATH)
	if err = unix.ENOTDIR; isDir {
		base.path, err = g.PathOf(pinned)
	}
	if err != nil {
		base.close()
		return noFolder, err
	}
	// A handle that an idle worker keeps would stop a lent mount from being removed.
	if at, _ := g.Rules().locate(base.path); c != nil && !at.area.Lent {
		base.kept = true
		c.folders = append(c.folders, knownFolder{folder: base, id: id, moves: moves, until: now + knownFor})
	}
	return base, nil
}

func (g *Guard) recall(c *Caller, fd int, now time.Duration, moves uint64) *knownFolder {
	if c == nil {
		return nil
	}
	isWorkdir, anyFresh := fd == unix.AT_FDCWD && int64(now) > g.doubtUntil.Load(), false
	for i := range c.folders {
		k := &c.folders[i]
		if k.moves != moves || now >= k.until {
			k.id = folderID{}
		} else if anyFresh = true; isWorkdir && slices.Contains(k.workers, c.thread) {
			return k
		}
	}
	if !anyFresh {
		return nil
	}
	id, ok := identify(g.proc, c.descriptorEntry(fd), 0)
	i := slices.IndexFunc(c.folders, func(k knownFolder) bool { return k.id == id })
	if !ok || i < 0 {
		return nil
	}
	if isWorkdir {
		c.folders[i].workers = append(c.folders[i].workers, c.thread)
	}
	return &c.folders[i]
}

// MayEnter refuses a folder that is outside. The kernel would say that it does not exist.
func (g *Guard) MayEnter(c *Caller, name Name) error {
	p, err := g.findExisting(c, Read, name, true)
	if err == nil {
		defer p.close()
		if v := g.Rules().Judge(Read, p.path, Dir); v.Rule == RuleOutside && !v.isLent && (g.spec.SharesHost() || v.at.areas != nil || v.at.area != v.at.own) {
			err = g.Rules().Absent(Read, p.path)
		}
	}
	if _, refused := errors.AsType[*Refusal](err); refused && errors.Is(err, unix.ENOENT) {
		return err
	}
	return nil
}

// ExpectChdir says that the caller is about to change its working directory. Its
// other threads share that, and go on until the change takes effect. So for a
// while afterwards every working directory is looked up again at each call.
func (g *Guard) ExpectChdir(c *Caller) {
	const singleThreaded = 3 // links to a task folder
	var st unix.Stat_t
	if unix.Fstatat(g.proc, strconv.Itoa(c.id())+"/task", &st, 0) != nil || st.Nlink != singleThreaded {
		g.doubtUntil.Store(int64(time.Since(epoch) + doubtFor))
	}
	g.moves.Add(1)
}
