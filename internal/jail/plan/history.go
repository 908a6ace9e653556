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

// Each folder that a jail could write has a store, out of every jail's reach:
//
//	~/.cache/supervisor/KEY/workspace       a link to the folder
//	~/.cache/supervisor/KEY/repository      a link to the top of its first repository
//	~/.cache/supervisor/KEY/policy-KEY      a link to a policy file in it
//	~/.cache/supervisor/KEY/own/NAME        a cache with no host's copy beneath it
//	~/.cache/supervisor/KEY/N/NAME/upper    what was added to a host's cache, in slot N
//	~/.cache/supervisor/KEY/N/NAME/work     overlayfs's own
const (
	cacheFolder    = ".cache/supervisor"
	workspaceLink  = "workspace"
	repositoryLink = "repository"
	policyLinks    = "policy-"
)

// history is what earlier jails have left in the stores. It only ever takes access
// away, so that one jail cannot arrange for the next to get more.
type history struct {
	host      *Host
	identity  Identity
	all       string // empty if the user has nowhere to keep stores
	store     string
	firstUsed map[string]int64
}

func newHistory(host *Host, workdir string, identity Identity) *history {
	h := &history{host: host, identity: identity, firstUsed: map[string]int64{}}
	if h.all = host.ownedFolder(cacheFolder); h.all != "" {
		h.store = h.storeOf(workdir)
	}
	return h
}

// ownedFolder returns the real path of one of our folders, which need not exist yet, or nothing
// if it is not the user's: root must not leave its folders, or follow links, in another user's home.
func (h *Host) ownedFolder(inHome string) string {
	own := h.OwnPath(inHome)
	route, _ := h.follow(own)
	for above := route.Real; own != "" && above != "/"; above = path.Dir(above) {
		if found, err := h.follow(above); err == nil && found.Owner == h.UID {
			return route.Real
		} else if err == nil {
			break
		}
	}
	return ""
}

func keyOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:10])
}

func (h *history) storeOf(folder string) string { return h.storeFor(h.identity.UID, folder) }

func (h *history) storeFor(uid int, folder string) string {
	return h.all + "/" + keyOf(folder+"\x00"+strconv.Itoa(uid))
}

// witnesses are the stores that say whether a folder has been a root. A jail that root starts as
// another user also has root's own, which all of root's later jails read.
func (h *history) witnesses(folder string) []string {
	if h.all == "" {
		return nil
	} else if h.identity.UID == h.host.UID {
		return []string{h.storeOf(folder)}
	}
	return []string{h.storeOf(folder), h.storeFor(h.host.UID, folder)}
}

// firstUse returns when a folder first was a root, or zero if it never was.
func (h *history) firstUse(folder string) (first int64) {
	stores := h.witnesses(folder)
	// Root's record of another user's workspace may be stored under that user alone.
	if st := new(unix.Stat_t); stores != nil && h.host.UID == 0 && unix.Lstat(folder, st) == nil && st.Uid != 0 {
		stores = append(stores, h.storeFor(int(st.Uid), folder))
	}
	for _, store := range stores {
		if used := changeTime(store + "/" + workspaceLink); first == 0 || (used != 0 && used < first) {
			first = used
		}
	}
	return first
}

// target is empty for a link that is not there.
func target(store, link string) string {
	if store == "" {
		return ""
	}
	found, _ := sys.Readlink(unix.AT_FDCWD, store+"/"+link)
	return found
}

func (h *history) repositoryTop() string { return target(h.store, repositoryLink) }

func (h *history) policyFiles() (files []string) {
	for _, name := range sys.Names(unix.AT_FDCWD, h.store) {
		if strings.HasPrefix(name, policyLinks) {
			files = append(files, target(h.store, name))
		}
	}
	return files
}

// rootAround returns the root of an earlier jail that could have made a link: one that
// holds it, and was first used before the link last changed.
func (h *history) rootAround(link string) (string, bool) {
	for folder := path.Dir(link); folder != "/"; folder = path.Dir(folder) {
		first, known := h.firstUsed[folder]
		if !known {
			first = h.firstUse(folder)
			h.firstUsed[folder] = first
		}
		if first != 0 && changeTime(link) >= first {
			return folder, true
		}
	}
	return "", false
}

// changeTime is zero for a link that is not there. No process can set it back.
func changeTime(link string) int64 {
	var st unix.Stat_t
	_ = unix.Lstat(link, &st)
	return st.Ctim.Nano()
}

// record notes a jail that is about to start, and returns the working directory's store.
// A link that exists is right already, and one that cannot be made is no reason to stop.
func (h *history) record(roots []string, repositoryTop string, policyFiles []string) (string, bool) {
	if h.all == "" {
		return "", false
	}
	isNew := false
	for _, root := range roots {
		for _, store := range h.witnesses(root) {
			if target(store, workspaceLink) != "" {
				continue
			} else if sys.MakeAll(store) != nil {
				return "", false
			}
			_ = unix.Symlink(root, store+"/"+workspaceLink)
			isNew = true
		}
	}
	if first := h.repositoryTop(); repositoryTop != "" && first == "" {
		_ = unix.Symlink(repositoryTop, h.store+"/"+repositoryLink)
	}
	for _, file := range policyFiles {
		_ = unix.Symlink(file, h.store+"/"+policyLinks+keyOf(file))
	}
	if isNew {
		go pruneStores(h.all)
	}
	return h.store, true
}

// pruneStores removes the stores of workspaces that are gone. The link goes last,
// so that a later start finishes what an early exit cut short.
func pruneStores(all string) {
	for _, key := range sys.Names(unix.AT_FDCWD, all) {
		store := path.Join(all, key)
		var st unix.Stat_t
		if link := path.Join(store, workspaceLink); unix.Lstat(link, &st) != nil || !errors.Is(unix.Stat(link, &st), unix.ENOENT) {
			continue
		}
		for _, name := range sys.Names(unix.AT_FDCWD, store) {
			if name != workspaceLink {
				sys.RemoveTree(unix.AT_FDCWD, path.Join(store, name))
			}
		}
		sys.RemoveTree(unix.AT_FDCWD, store)
	}
}
