package plan

import (
	"errors"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// maxSlots bounds the copies of a workspace's package caches. Two overlay mounts
// cannot share an upper folder, so each running jail locks a slot of its own.
const maxSlots = 16

// The folders in the Store of a cache that has a Source.
const (
	UpperName = "upper"
	WorkName  = "work"
)

// overSuffix ends the name of a package cache's store in a jail that shares the host.
const overSuffix = "+over"

// cacheName turns the path of a cache into one name.
func cacheName(absolute string) string {
	name := strings.ReplaceAll(strings.ReplaceAll(absolute[1:], "+", "++"), "/", "+-")
	if len(name+overSuffix) > unix.NAME_MAX {
		return keyOf(absolute)
	}
	return name
}

// ClaimCaches records the jail for later ones, gives each cache mount a lasting store, and returns the release of
// its slot. A cache that cannot have one stays in memory.
func (p *Plan) ClaimCaches() (release func()) {
	release = func() {}
	store, ok := p.workspace.history.record(p.roots, p.repositoryTop, p.policyFiles)
	if !ok {
		return release
	}
	slot := ""
	for i := range p.Mounts {
		m := &p.Mounts[i]
		if m.Kind != Cache {
			continue
		}
		name := cacheName(m.Path)
		if m.Source == "" {
			if folder := path.Join(store, "own", name); p.makeFolder(folder) == nil {
				m.Store = folder
			}
			continue
		}
		if slot == "" {
			slot, release = p.claimSlot(store)
		}
		if folder := path.Join(slot, name); slot != "" && p.prepareOverlay(folder) == nil {
			m.Store = folder
		}
	}
	return release
}

func (p *Plan) makeFolder(folder string) error {
	if unix.Access(folder, unix.R_OK|unix.W_OK|unix.X_OK) == nil && p.workspace.Identity.UID == p.host.UID {
		return nil
	}
	if err := sys.MakeAll(folder); err != nil {
		return err
	}
	// An earlier jail may have closed it.
	return errors.Join(unix.Chmod(folder, 0o700), unix.Lchown(folder, p.workspace.Identity.UID, p.workspace.Identity.GID))
}

func (p *Plan) claimSlot(store string) (slot string, release func()) {
	for n := range maxSlots {
		slot = path.Join(store, strconv.Itoa(n))
		if sys.MakeAll(slot) != nil {
			break
		}
		fd, err := sys.Open(unix.AT_FDCWD, slot, unix.O_RDONLY|unix.O_DIRECTORY, 0, 0)
		if err != nil {
			break
		}
		if unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) == nil {
			return slot, func() { unix.Close(fd) }
		}
		unix.Close(fd)
	}
	return "", func() {}
}

// clearVolatileMark removes what a volatile overlay mount leaves to block the next one.
func clearVolatileMark(store string) {
	work := path.Join(store, WorkName, "work")
	if unix.Chmod(work, 0o700) == nil { // the kernel makes it with no permissions
		sys.RemoveTree(unix.AT_FDCWD, path.Join(work, "incompat"))
	}
}

func (p *Plan) prepareOverlay(folder string) error {
	clearVolatileMark(folder)
	return errors.Join(p.makeFolder(path.Join(folder, UpperName)), p.makeFolder(path.Join(folder, WorkName)))
}

// PrepareNext does, once the jail is built, some work that would delay the next start.
func (p *Plan) PrepareNext() {
	for _, m := range p.Mounts {
		if m.Kind == Cache && m.Source != "" && m.Store != "" {
			clearVolatileMark(m.Store)
		}
	}
}
