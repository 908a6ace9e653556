package pathguard

import (
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// A linkGuess is a link to a folder that the next path is likely to cross. A build reads thousands of files
// through the one link to its cache, and reading that link costs less than asking the kernel where each file is.
//
// Invariant: a guess decides nothing. The link is read again for each call, and the path past it is judged like any other.
type linkGuess struct{ link, target string }

// guessLink takes for the link and its target what is left of two absolute paths to one file, without the names at the end that they share.
func guessLink(written, resolved string) linkGuess {
	for {
		w, r := strings.LastIndexByte(written, '/'), strings.LastIndexByte(resolved, '/')
		if w <= 0 || r <= 0 || written[w:] != resolved[r:] {
			return linkGuess{written, resolved}
		}
		written, resolved = written[:w], resolved[:r]
	}
}

// pastCacheLink returns a path that leads where the given one does just now.
func (c *Caller) pastCacheLink(untrusted string) string {
	if c == nil || c.cacheLink.link == "" {
		return untrusted
	}
	rest, crosses := strings.CutPrefix(untrusted, c.cacheLink.link)
	if !crosses || !strings.HasPrefix(rest, "/") || len(c.cacheLink.target)+len(rest) >= unix.PathMax {
		return untrusted
	}
	if target, err := sys.Readlink(unix.AT_FDCWD, c.cacheLink.link); err != nil || target != c.cacheLink.target {
		c.cacheLink = linkGuess{}
		return untrusted
	}
	return c.cacheLink.target + rest
}
