package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// The caches of one workspace are stored like this:
//
//	~/.cache/supervisor/KEY/workspace       a link to the workspace
//	~/.cache/supervisor/KEY/own/NAME        a mount with no host copy beneath it
//	~/.cache/supervisor/KEY/N/NAME/upper    what was added to a host's cache
//	~/.cache/supervisor/KEY/N/NAME/work     overlayfs's own
//
// Two overlay mounts cannot share an upper folder, so each running jail locks a
// slot N of its own.
const (
	cacheFolder   = ".cache/supervisor"
	workspaceLink = "workspace"
	maxSlots      = 16
)

// The folders in the Store of a cache that has a Source.
const (
	UpperName = "upper"
	WorkName  = "work"
)

// cacheName turns the path of a cache into one name.
func cacheName(absolute string) string {
	return strings.ReplaceAll(strings.ReplaceAll(absolute[1:], "+", "++"), "/", "+-")
}

// ClaimCaches gives each cache mount a lasting store, and returns the release of
// its slot. A cache that cannot have one stays in memory.
func (p *Plan) ClaimCaches() (release func()) {
	release = func() {}
	store, ok := p.workspaceStore()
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

func (p *Plan) workspaceStore() (string, bool) {
	all := p.host.OwnPath(cacheFolder)
	if all == "" {
		return "", false
	}
	route, _ := p.host.follow(all) // it need not exist yet
	// Root must not leave its folders, or follow links, in another user's home.
	for above := route.Real; ; above = path.Dir(above) {
		if found, err := p.host.follow(above); err == nil {
			if found.Owner != p.host.UID || above == "/" {
				return "", false
			}
			break
		}
	}
	sum := sha256.Sum256([]byte(p.Workdir + "\x00" + strconv.Itoa(p.identity.UID)))
	store := path.Join(route.Real, hex.EncodeToString(sum[:10]))
	if unix.Access(store, unix.F_OK) == nil {
		return store, true
	}
	if makeAll(store) != nil {
		return "", false
	}
	_ = unix.Symlink(p.Workdir, path.Join(store, workspaceLink)) // a parallel start may have made it
	go pruneStores(route.Real)
	return store, true
}

func makeAll(folder string) error {
	err := unix.Mkdir(folder, 0o700)
	if errors.Is(err, unix.ENOENT) && makeAll(path.Dir(folder)) == nil {
		err = unix.Mkdir(folder, 0o700)
	}
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	return err
}

func (p *Plan) makeFolder(folder string) error {
	if unix.Access(folder, unix.R_OK|unix.W_OK|unix.X_OK) == nil && p.identity.UID == p.host.UID {
		return nil
	}
	if err := makeAll(folder); err != nil {
		return err
	}
	// An earlier jail may have closed it.
	return errors.Join(unix.Chmod(folder, 0o700), unix.Lchown(folder, p.identity.UID, p.identity.GID))
}

func (p *Plan) claimSlot(store string) (slot string, release func()) {
	for n := range maxSlots {
		slot = path.Join(store, strconv.Itoa(n))
		if makeAll(slot) != nil {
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
		removeTree(unix.AT_FDCWD, path.Join(work, "incompat"))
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

// pruneStores removes the stores of workspaces that are gone. The link goes last,
// so that a later start finishes what an early exit cut short.
func pruneStores(all string) {
	for _, key := range names(unix.AT_FDCWD, all) {
		store := path.Join(all, key)
		var st unix.Stat_t
		if link := path.Join(store, workspaceLink); unix.Lstat(link, &st) != nil || !errors.Is(unix.Stat(link, &st), unix.ENOENT) {
			continue
		}
		for _, name := range names(unix.AT_FDCWD, store) {
			if name != workspaceLink {
				removeTree(unix.AT_FDCWD, path.Join(store, name))
			}
		}
		removeTree(unix.AT_FDCWD, store)
	}
}

func names(dir int, folder string) (list []string) {
	_ = sys.EachEntry(dir, folder, func(name string, _ uint8) bool { // what cannot be listed stays
		list = append(list, strings.Clone(name))
		return true
	})
	return list
}

// removeTree removes what it can. It works on handles, since a jail that still
// runs could swap a folder for a link, and it opens read-only folders, which Go's
// module cache is made of.
func removeTree(dir int, name string) {
	if !errors.Is(unix.Unlinkat(dir, name, 0), unix.EISDIR) {
		return
	}
	folder, err := sys.Open(dir, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0, 0)
	if err != nil {
		return
	}
	defer unix.Close(folder)
	if unix.Chmod(sys.FDPath(folder), 0o700) == nil {
		for _, entry := range names(folder, ".") {
			removeTree(folder, entry)
		}
	}
	_ = unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
}
