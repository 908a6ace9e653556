package plan

import (
	"errors"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/traces"
)

// roomInMemory is what a file system in memory must have free to be preferred. A container's /dev/shm is far smaller.
const roomInMemory = 1 << 30

// jailsIn returns the folder in a temporary one that holds the private folders of the user's jails.
func (s *survey) jailsIn(place string) string {
	return place + "/supervisor-" + strconv.Itoa(s.workspace.Identity.UID)
}

// SpareDoorFolder is where the container backend keeps its sockets for a user who has no state folder.
func (h *Host) SpareDoorFolder() string {
	return h.Real(ownTemporary) + "/supervisor-containers-" + strconv.Itoa(h.UID)
}

// privateFolder chooses that of a jail that shares the host. Init makes it. One in memory is made and
// removed several times faster, and leaves nothing on a disk.
func (s *survey) privateFolder() (string, error) {
	best, bestRank, uid := "", 0, s.workspace.Identity.UID
	for _, place := range slices.Concat(s.policy.Private.Values(), []string{s.host.folder("TMPDIR")}) {
		route, err := s.host.follow(place)
		all := s.jailsIn(route.Real)
		var system unix.Statfs_t
		var st unix.Stat_t
		if !path.IsAbs(place) || err != nil || !route.IsDir || s.workspace.holds(all) ||
			unix.Access(route.Real, unix.W_OK) != nil || unix.Statfs(route.Real, &system) != nil ||
			// Another user can take the name first, which only makes the jail go elsewhere.
			!errors.Is(unix.Lstat(all, &st), unix.ENOENT) && !traces.IsPrivate(&st, uid) {
			continue
		}
		rank := 2
		if system.Flags&unix.ST_NOEXEC != 0 {
			rank = 1
		} else if system.Type == unix.TMPFS_MAGIC && system.Bavail*uint64(system.Bsize) >= roomInMemory && uid == s.host.UID {
			rank = 3 // not for another user, whose caches lie there too
		}
		if rank > bestRank {
			best, bestRank = all, rank
		}
	}
	if best == "" {
		return "", errors.New("there is no folder for the jail's private files; set TMPDIR to one that you can write, outside the workspace")
	}
	return best + "/" + traces.Prefix + strconv.FormatUint(rand.Uint64N(1<<41), 36), nil
}

// cacheStore returns the folder of the jail's caches.
func (m *move) cacheStore(h *history) string {
	switch {
	case h.all == "":
	case m.workspace.Identity.UID != m.host.UID: // that user cannot enter root's store
		return path.Dir(m.folder) + "/caches-" + path.Base(h.store)
	default:
		store := path.Join(h.store, "own", cacheName(SharedCaches))
		above := store
		for errors.Is(unix.Access(above, unix.F_OK), unix.ENOENT) {
			above = path.Dir(above)
		}
		if unix.Access(above, unix.W_OK|unix.X_OK) == nil {
			return store
		}
	}
	return m.folder + SharedCaches
}
