package pathguard

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
	"supervisor/internal/tokenfile"
)

// maxConfigSize bounds a file that the guard filters or checks.
const maxConfigSize = 4 << 20

func (g *Guard) tokenKeys(format tokenfile.Format) tokenfile.Keys {
	if format == tokenfile.Git {
		return g.spec.GitTokenKeys
	}
	return g.spec.LineTokenKeys
}

// view returns the real bytes of a pinned file and the bytes that the jail may see.
func (g *Guard) view(p *place, v Verdict) (stored, shown []byte, hid bool, err error) {
	if !p.exists() {
		return nil, nil, false, nil
	}
	if stored, err = g.readObject(p, maxConfigSize); err != nil || v.format == 0 || g.authored.has(p.path, stored) {
		return stored, stored, false, g.unusable(p, v, Read, err)
	}
	shown, hid, err = tokenfile.View(v.format, g.tokenKeys(v.format), stored)
	return stored, shown, hid, g.unusable(p, v, Read, err)
}

// unusable turns a fault in a file's content into a refusal, and keeps the kernel's own errors.
func (*Guard) unusable(p *place, v Verdict, op Op, err error) error {
	if _, isErrno := errors.AsType[unix.Errno](err); err == nil || isErrno {
		return err
	}
	refusal := v.refusal(op, p.path)
	refusal.Detail = err.Error()
	return refusal
}

// openFiltered opens an existing file whose verdict is Filter or Check.
func (g *Guard) openFiltered(c *Caller, p *place, v Verdict, how How) (int, error) {
	if v.at.git.part == gitConfigLock {
		// It is the host's, and about to become the config, or it is empty.
		return -1, v.refusal(how.op(), p.path)
	}
	stored, shown, hid, err := g.view(p, v)
	switch {
	case err != nil:
		return -1, err
	case !hid && (how.op() == Read || v.Effect == Filter):
		return g.reopen(p.object, how.Flags)
	case how.op() == Write:
		return g.openDraft(c, p, v, how, shown)
	}
	// Git would take the missing token for a change. It reads its own config several times in each
	// command and never tracks that, so the index, which can be huge, is not searched for it.
	if v.at.git.part != gitConfig && v.Zone() != System {
		if content, tracked := g.trackedContent(c, p); tracked {
			return g.sealedCopy(content, p.stat.Mode, how.Flags)
		}
	}
	return g.sealedCopy(slices.Concat(shown, padding(stored, shown)), p.stat.Mode, how.Flags)
}

// padding is the blank line that brings a view to its file's size. libgit2, for
// one, fails unless it can read as many bytes as stat reported.
func padding(stored, shown []byte) []byte {
	if len(shown) >= len(stored) {
		return nil
	}
	return append(bytes.Repeat([]byte(" "), len(stored)-len(shown)-1), '\n')
}

// withoutPadding keeps a file from growing by a blank line at each edit.
func withoutPadding(edited, stored, shown []byte) []byte {
	blank := padding(stored, shown)
	at := bytes.LastIndex(edited, blank)
	if len(blank) < 2 || at < 0 || (at > 0 && edited[at-1] != '\n') {
		return edited
	}
	return slices.Concat(edited[:at], edited[at+len(blank):])
}

// memoryMode lets the guard reopen a file in memory, and nobody run it.
func memoryMode(mode uint32) uint32 { return mode&0o666 | 0o600 }

// memoryFile returns a file in memory with the given content and mode.
func memoryFile(content []byte, mode uint32) (int, error) {
	fd, err := unix.MemfdCreate("supervisor", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return -1, err
	}
	if err = sys.WriteAll(fd, content); err == nil {
		err = unix.Fchmod(fd, memoryMode(mode))
	}
	if err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// sealedCopy opens a snapshot, so that the reader never sees what the host adds later.
func (g *Guard) sealedCopy(content []byte, mode uint32, flags int) (int, error) {
	copied, err := memoryFile(content, mode)
	if err != nil {
		return -1, err
	}
	defer unix.Close(copied)
	const seals = unix.F_SEAL_WRITE | unix.F_SEAL_GROW | unix.F_SEAL_SHRINK | unix.F_SEAL_SEAL
	if _, err := unix.FcntlInt(uintptr(copied), unix.F_ADD_SEALS, seals); err != nil {
		return -1, err
	}
	return g.reopen(copied, flags&^unix.O_DIRECT)
}

// accept checks new content for a file whose verdict is Filter or Check, puts
// the file's tokens back, and replaces it. A new file gets newMode, and with isChmod any does.
func (g *Guard) accept(at *place, content []byte, newMode uint32, isChmod bool) error {
	g.drafts.accepting.Lock()
	defer g.drafts.accepting.Unlock()
	p := place{dir: at.dir, object: -1, name: at.name, path: at.path, linkFormat: at.linkFormat}
	if err := p.pin(); err != nil {
		return err
	}
	if p.exists() {
		defer unix.Close(p.object)
	}
	if isChmod {
		newMode = configMode(newMode, p.stat.Mode)
	} else if p.exists() {
		newMode = p.stat.Mode
	}
	v := g.judge(Write, &p)
	switch {
	case p.kind() == Dir:
		return unix.EISDIR
	case v.Effect != Filter && v.Effect != Check, v.at.git.part == gitConfigLock:
		return v.refusal(Write, p.path)
	}
	stored, shown, hid, err := g.view(&p, v)
	if err != nil {
		return err
	}
	content = withoutPadding(content, stored, shown)
	if v.Effect == Check {
		err = g.checkGitFile(v, p.path, shown, content)
	}
	if err == nil && hid {
		content, err = tokenfile.Restore(v.format, g.tokenKeys(v.format), stored, content)
	}
	if err != nil {
		return g.unusable(&p, v, Write, err)
	}
	if err = g.replace(&p, replacement{mode: newMode & 0o777, exactMode: true}, content); err == nil && !hid {
		g.authored.add(p.path, content)
	}
	return err
}

// authored remembers the files whose every byte the jail has seen or written. They hide nothing
// from it, and git must find the credentials again that it has just stored with a remote's URL.
// It is kept by path: a set of contents would answer many guesses at once.
type authored struct {
	mu      sync.Mutex
	digests map[string][sha256.Size]byte
}

func (a *authored) add(path string, content []byte) {
	const most = 1024
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.digests == nil || len(a.digests) == most {
		a.digests = map[string][sha256.Size]byte{}
	}
	a.digests[path] = sha256.Sum256(content)
}

func (a *authored) has(path string, content []byte) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	digest, known := a.digests[path]
	return known && digest == sha256.Sum256(content)
}
