package pathguard

import (
	"bytes"
	"path"
	"strings"
	"sync"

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
}

// mayCheckOut reports whether the caller may make a secret file where none is,
// as git does for one that a commit holds.
func (g *Guard) mayCheckOut(c *Caller, v Verdict, p *place) bool {
	return v.onlySecret && v.Zone() == Root && v.at.git == gitPlace{} && !p.exists() && g.isHostGit(c)
}

// trackedContent returns the bytes of the pinned object at p if the caller is
// the host's git and they are the blob in its index, which "git show" prints anyway.
func (g *Guard) trackedContent(c *Caller, p *place) ([]byte, bool) {
	if (p.kind() != File && p.kind() != Symlink) || !g.isHostGit(c) {
		return nil, false
	}
	blob, ok := g.indexedBlob(p.path)
	if !ok {
		return nil, false
	}
	t := &g.tracked
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.paths[p.path] || t.inodes[idOf(&p.stat)] {
		return nil, false
	}
	content, err := g.readObject(p, maxTrackedSize)
	if err == nil && bytes.Equal(gitfile.BlobID(content, len(blob)), blob) {
		return content, true
	}
	if t.paths == nil {
		t.paths, t.inodes = map[string]bool{}, map[fileID]bool{}
	}
	t.paths[p.path], t.inodes[idOf(&p.stat)] = true, true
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

// indexedBlob finds file in the index of the nearest repository above it.
// Whatever the jail made of that index, it yields no more than a guess.
func (g *Guard) indexedBlob(file string) ([]byte, bool) {
	for top := path.Dir(file); top != "/"; top = path.Dir(top) {
		repository := top + "/.git"
		var st unix.Stat_t
		if unix.Stat(repository, &st) != nil {
			continue
		}
		if pointer, err := g.readGitFile(repository, maxPointerSize); err == nil {
			if repository, err = gitfile.ParsePointer(pointer, "gitdir: "); err != nil {
				return nil, false
			}
			repository = AbsoluteFrom(top, repository)
		}
		return g.blobIn(repository, strings.TrimPrefix(file, top+"/"))
	}
	return nil, false
}

func (g *Guard) readGitFile(file string, limit int) ([]byte, error) {
	return sys.ReadFile(g.root, file, unix.RESOLVE_NO_MAGICLINKS, limit)
}

func (g *Guard) blobIn(repository, file string) ([]byte, bool) {
	index, err := g.readGitFile(repository+"/index", maxIndexSize)
	if err != nil {
		return nil, false
	}
	for _, hashSize := range [...]int{20, 32} {
		blob, found, err := gitfile.IndexBlob(index, hashSize, file)
		if name, split := gitfile.SharedIndex(index, hashSize); split {
			shared, _ := g.readGitFile(repository+"/"+name, maxIndexSize) // without it the lookup fails
			blob, found, err = gitfile.SplitIndexBlob(index, shared, hashSize, file)
		}
		if err == nil && found {
			return blob, true
		}
	}
	return nil, false
}

// AbsoluteFrom joins without cleaning: ".." after a link is not the link's parent.
func AbsoluteFrom(folder, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return folder + "/" + name
}
