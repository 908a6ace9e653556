package pathguard

import (
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/gitfile"
	"supervisor/internal/sys"
)

// indexedBlobs finds file in the index of the nearest repository above it, as it is
// and as the jail first found it. Whatever the jail made of those, they yield no more
// than a guess each.
func (g *Guard) indexedBlobs(file string) (blobs [][]byte) {
	top, repository := g.repositoryAbove(file)
	if repository == "" {
		return nil
	}
	current, _ := g.readGitFile(repository+"/index", maxIndexSize) // what cannot be read holds no blob
	indexes := [][]byte{current}
	g.tracked.mu.Lock()
	fd, kept := g.tracked.firstIndexes[repository]
	g.tracked.mu.Unlock()
	if kept {
		first, _ := sys.ReadAll(fd, maxIndexSize)
		indexes = append(indexes, first)
	}
	for _, index := range indexes {
		if blob := g.blobIn(index, repository, strings.TrimPrefix(file, top+"/")); blob != nil {
			blobs = append(blobs, blob)
		}
	}
	return blobs
}

func (g *Guard) repositoryAbove(file string) (top, repository string) {
	for top = path.Dir(file); top != "/"; top = path.Dir(top) {
		if unix.Access(top+"/.git", unix.F_OK) != nil {
			continue
		}
		pointer, err := g.readGitFile(top+"/.git", maxPointerSize)
		if err != nil {
			return top, top + "/.git"
		}
		if target, err := gitfile.ParsePointer(pointer, "gitdir: "); err == nil {
			route, _ := NewResolver().Follow(AbsoluteFrom(top, target)) // a missing one has no index
			return top, route.Real
		}
		break
	}
	return "", ""
}

func (g *Guard) readGitFile(file string, limit int) ([]byte, error) {
	return sys.ReadFile(g.root, file, unix.RESOLVE_NO_MAGICLINKS, limit)
}

func (g *Guard) blobIn(index []byte, repository, file string) []byte {
	for _, hashSize := range [...]int{20, 32} {
		blob, found, err := gitfile.IndexBlob(index, hashSize, file)
		if name, split := gitfile.SharedIndex(index, hashSize); split {
			shared, _ := g.readGitFile(repository+"/"+name, maxIndexSize) // without it the lookup fails
			blob, found, err = gitfile.SplitIndexBlob(index, shared, hashSize, file)
		}
		if err == nil && found {
			return blob
		}
	}
	return nil
}

// AbsoluteFrom joins without cleaning: ".." after a link is not the link's parent.
func AbsoluteFrom(folder, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return folder + "/" + name
}
