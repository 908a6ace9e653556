package pathguard

import (
	"bytes"
	"crypto/sha256"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/gitfile"
	"supervisor/internal/sys"
)

const (
	maxTrackedSize = 16 << 20
	maxIndexSize   = 512 << 20
	maxPointerSize = 2 * unix.PathMax
)

// trackedSecrets remembers the files that once differed from their index entry.
//
// The jail can write the index, so each comparison answers one guess at a file's
// content. One wrong guess therefore settles that file, by path and by inode.
type trackedSecrets struct {
	mu     sync.Mutex
	paths  map[string]bool
	inodes map[fileID]bool
	// public holds a digest of what git wrote to a file, or was allowed to read from it. It
	// is kept by inode: a set of contents would answer many guesses at once.
	public map[fileID][sha256.Size]byte
	// firstIndexes are the indexes that the jail has replaced first, by their folder.
	firstIndexes map[string]int

	writing   atomic.Int32 // the length of checkouts
	checkouts []checkout
}

// A checkout is a secret file that git is writing.
type checkout struct {
	fd int
	// until bounds the wait for its close. Later, it could hold what the user has added.
	until time.Time
}

const (
	checkoutTime = time.Second
	// maxRemembered bounds the indexes, and the checkouts, that are held open.
	maxRemembered = 64
)

func (t *trackedSecrets) init() {
	t.paths, t.inodes = map[string]bool{}, map[fileID]bool{}
	t.public, t.firstIndexes = map[fileID][sha256.Size]byte{}, map[string]int{}
}

// watchCheckout notes a file that git has just made. As for a draft, a lock shows its close.
func (g *Guard) watchCheckout(written int) {
	t := &g.tracked
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.checkouts) == maxRemembered || unix.Flock(written, unix.LOCK_EX|unix.LOCK_NB) != nil {
		return
	}
	if fd, err := g.reopen(written, unix.O_RDONLY); err == nil {
		t.checkouts = append(t.checkouts, checkout{fd: fd, until: time.Now().Add(checkoutTime)})
		t.writing.Add(1)
	}
}

func (t *trackedSecrets) settle() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.checkouts = slices.DeleteFunc(t.checkouts, func(c checkout) bool {
		inTime := time.Now().Before(c.until)
		if inTime && unix.Flock(c.fd, unix.LOCK_SH|unix.LOCK_NB) != nil {
			return false
		}
		var st unix.Stat_t
		if content, err := sys.ReadAll(c.fd, maxTrackedSize); inTime && err == nil && unix.Fstat(c.fd, &st) == nil {
			t.public[idOf(&st)] = sha256.Sum256(content)
		}
		unix.Close(c.fd)
		t.writing.Add(-1)
		return true
	})
}

// keepFirstIndex is told of a file that is about to be replaced. After "git reset", a
// secret file still holds the blob of the index before it.
func (g *Guard) keepFirstIndex(p *place) {
	if p.name != "index" || !p.exists() {
		return
	}
	t, repository := &g.tracked, path.Dir(p.path)
	t.mu.Lock()
	defer t.mu.Unlock()
	_, kept := t.firstIndexes[repository]
	if at, _ := g.Rules().locate(repository); kept || !at.git.isRepository() || at.area.Zone != Root || len(t.firstIndexes) == maxRemembered {
		return
	}
	if fd, err := sys.Open(p.dir, p.name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0, 0); err == nil {
		t.firstIndexes[repository] = fd
	}
}

// announceUnstaged is told of a folder that has moved. Git sees its tracked secret
// files as deleted, and skips them at their new place, without a word.
func (g *Guard) announceUnstaged(c *Caller, from, to *place) {
	rules := g.Rules()
	_ = sys.EachEntry(to.dir, to.name, func(name string, kind uint8) bool { // a closed folder has nothing that git could stage
		if kind != unix.DT_DIR && rules.IsSecretName(name) {
			v := rules.Judge(Read, to.path+"/"+name, File)
			if v.Rule == RuleSecret && !g.isHostGit(c) && len(g.indexedBlobs(from.path+"/"+name)) > 0 {
				refusal := v.refusal(Stage, to.path+"/"+name)
				refusal.Silent = true
				g.announce(refusal)
			}
		}
		return true
	})
}

// mayCheckOut reports whether the caller may make a secret file where none is,
// as git does for one that a commit holds.
func (g *Guard) mayCheckOut(c *Caller, v Verdict, p *place) bool {
	return v.onlySecret && v.Zone() == Root && v.at.git == gitPlace{} && !p.exists() && g.isHostGit(c)
}

// trackedContent returns the bytes of the pinned object at p if the caller is the
// host's git and they are no secret from it: the blob in its index, which "git show"
// prints anyway, or what git itself put there.
func (g *Guard) trackedContent(c *Caller, p *place) ([]byte, bool) {
	if (p.kind() != File && p.kind() != Symlink) || !g.isHostGit(c) {
		return nil, false
	}
	blobs := g.indexedBlobs(p.path)
	t, id := &g.tracked, idOf(&p.stat)
	t.mu.Lock()
	defer t.mu.Unlock()
	digest, wasPublic := t.public[id]
	if len(blobs) == 0 && !wasPublic {
		return nil, false
	}
	content, err := g.readObject(p, maxTrackedSize)
	if err != nil {
		return nil, false
	}
	if wasPublic && digest == sha256.Sum256(content) {
		return content, true
	}
	delete(t.public, id)
	// Git may have checked the blob out with other line endings.
	unixText := bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
	if !t.paths[p.path] && !t.inodes[id] && slices.ContainsFunc(blobs, func(blob []byte) bool {
		return bytes.Equal(gitfile.BlobID(content, len(blob)), blob) || bytes.Equal(gitfile.BlobID(unixText, len(blob)), blob)
	}) {
		t.public[id] = sha256.Sum256(content)
		return content, true
	}
	t.paths[p.path], t.inodes[id] = true, true
	return nil, false
}

// readObject reads a pinned file, or the text of a pinned link.
func (g *Guard) readObject(p *place, limit int) ([]byte, error) {
	if p.kind() == Symlink {
		target, err := sys.Readlink(p.object, "")
		return []byte(target), err
	}
	if p.kind() != File {
		return nil, sys.ErrNotRegular
	}
	fd, err := g.reopen(p.object, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	return sys.ReadAll(fd, limit)
}
