package plan

import (
	"errors"
	"math/rand/v2"
	"path"
	"strconv"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/traces"
	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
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

// temporaryPlaces returns the real paths of the folders that may hold private ones, the preferred first.
func (s *survey) temporaryPlaces() (places []string) {
	for _, place := range append(s.policy.Private.Values(), s.host.folder("TMPDIR")) {
		if path.IsAbs(place) {
			places = append(places, s.host.Real(place))
		}
	}
	return places
}

// hideOtherJails covers what they keep in the host's temporary folders. On every backend a root or a grant can
// hold that, and with it their files and the ledgers by which the supervisor removes others.
// It stays open to a workspace that lies inside, which is a jail's own scratch folder.
func (s *survey) hideOtherJails() {
	folders := []string{s.host.SpareDoorFolder()}
	for _, place := range s.temporaryPlaces() {
		folders = append(folders, s.jailsIn(place))
	}
	for _, folder := range folders {
		if !sys.Within(s.workspace.Dir(), folder) {
			s.anchors = append(s.anchors, pathguard.Anchor{Path: folder, Mark: pathguard.Hidden})
		}
	}
}

// privateFolder chooses that of a jail that shares the host. Init makes it. One in memory is made and
// removed several times faster, and leaves nothing on a disk.
func (s *survey) privateFolder() (string, error) {
	best, bestRank, uid := "", 0, s.workspace.Identity.UID
	for _, place := range s.temporaryPlaces() {
		route, err := s.host.follow(place)
		all := s.jailsIn(place)
		var system unix.Statfs_t
		var st unix.Stat_t
		if err != nil || !route.IsDir || s.workspace.holds(all) ||
			unix.Access(place, unix.W_OK) != nil || unix.Statfs(place, &system) != nil ||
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
