package pathguard

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"supervisor/internal/dotenv"
	"supervisor/internal/gitfile"
	"supervisor/internal/sys"
)

const (
	maxStandInSize = 1 << 20
	maxTemplates   = 8
)

// standIns remembers what the jail has been shown, so that it cannot take a real file's place.
type standIns struct {
	mu sync.Mutex
	// These give the path that a real file was read by.
	byPath  map[string]string
	byInode map[fileID]string
	// objects holds the names, as "xx/rest", that git would store a tracked file's stand-in under.
	objects map[string]bool
}

func (s *standIns) init() {
	s.byPath, s.byInode, s.objects = map[string]string{}, map[fileID]string{}, map[string]bool{}
}

func (s *standIns) noteFile(p *place) {
	s.mu.Lock()
	defer s.mu.Unlock()
	readAs := p.readAs()
	s.byPath[p.path], s.byPath[readAs], s.byInode[idOf(&p.stat)] = readAs, readAs, readAs
}

// shownAs returns the path by which the jail has read a stand-in for the file at p, or else p's own.
func (s *standIns) shownAs(p *place) (readAs string, shown bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	readAs = cmp.Or(s.byPath[p.path], s.byInode[idOf(&p.stat)])
	return cmp.Or(readAs, p.path), readAs != ""
}

func (s *standIns) noteObject(content string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, size := range [...]int{sha1.Size, sha256.Size} {
		id := hex.EncodeToString(gitfile.BlobID([]byte(content), size))
		s.objects[id[:2]+"/"+id[2:]] = true
	}
}

// standInName returns the pattern that gives the secret file at a path a stand-in, or nil.
func (r *Rules) standInName(file string) *Pattern { return r.standIns.match(fold(path.Base(file))) }

// readAs is the path by whose name the object at p is secret.
func (p *place) readAs() string {
	if p.secretLink != nil {
		return p.secretLink.Path
	}
	return p.path
}

// standInFor returns the pattern by which a read that has the verdict v gets a stand-in, or nil.
// It lifts no other wall than that of secret files.
func (g *Guard) standInFor(p *place, v Verdict) *Pattern {
	if v.Rule != RuleSecret || !v.onlySecret || !p.exists() || p.kind() != File || (v.Zone() != Root && v.Zone() != ReadOnly) {
		return nil
	}
	return v.rules.standInName(p.readAs())
}

// openStandIn opens a sealed stand-in for the pinned secret file at p.
func (g *Guard) openStandIn(p *place, v Verdict, flags int) (int, error) {
	_, content, err := g.makeStandIn(p, p.readAs())
	if err != nil {
		return -1, g.unusable(p, v, Read, err)
	}
	g.standIns.noteFile(p)
	// Git itself gets no stand-in, but a library that does git's work cannot be told from a dev server.
	if len(g.indexedBlobs(p.path)) > 0 {
		g.standIns.noteObject(content)
		if size := p.stat.Size; size > 0 && size < int64(len(content)) { // it may read only as much as stat reported
			g.standIns.noteObject(content[:size])
		}
	}
	return g.sealedCopy([]byte(content), p.stat.Mode, flags)
}

func (g *Guard) makeStandIn(p *place, readAs string) (stored, standIn string, err error) {
	content, err := g.readObject(p, maxStandInSize)
	switch {
	case errors.Is(err, sys.ErrTooLarge):
		return "", "", errors.New("one of more than 1 MiB gets no stand-in")
	case err != nil:
		return "", "", err
	case bytes.IndexByte(content, 0) >= 0:
		return "", "", errors.New("it is not UTF-8 text, so it gets no stand-in")
	}
	return string(content), dotenv.StandIn(string(content), dotenv.Sources{
		Given:      slices.Concat(g.spec.StandInValues, g.spec.StandIn.Values),
		PublicKeys: g.spec.StandIn.PublicKeys,
		Templates:  g.templatesBeside(readAs),
		Guesses:    g.spec.StandIn.Guesses,
	}), nil
}

// templatesBeside reads the templates in a file's folder, the file's own last. Each is opened as
// any read is, and through no link, so it holds nothing that the caller could not read itself.
func (g *Guard) templatesBeside(file string) (contents []string) {
	folder, base := path.Split(file)
	var own, others []string
	_ = sys.EachEntry(unix.AT_FDCWD, folder, func(name string, _ uint8) bool { // a closed folder has none
		switch {
		case g.Rules().templates.match(fold(name)) == nil:
		case strings.TrimSuffix(name, path.Ext(name)) == base:
			own = append(own, folder+name)
		default:
			others = append(others, folder+name)
		}
		return true
	})
	slices.Sort(own)
	slices.Sort(others)
	names := slices.Concat(others, own)
	for _, name := range names[max(0, len(names)-maxTemplates):] {
		p := place{path: name}
		fd, err := g.openJudged(-1, name, &p, unix.O_NONBLOCK)
		if err != nil {
			continue
		}
		if content, err := sys.ReadAll(fd, maxStandInSize); err == nil {
			contents = append(contents, string(content))
		}
		unix.Close(fd)
	}
	return contents
}

// isGit reports whether the caller may be any git or one of its helpers. It would stage what it read.
func (g *Guard) isGit(c *Caller) bool {
	program, err := g.programOf(c)
	name := strings.TrimSuffix(path.Base(program), deletedSuffix)
	return err != nil || name == "git" || strings.HasPrefix(name, "git-")
}

// isStandInObject reports whether a file at a path would put a tracked file's stand-in in a repository.
func (g *Guard) isStandInObject(file string) bool {
	if len(g.spec.StandIn.Names) == 0 {
		return false
	}
	name := path.Base(file)
	if len(name) != 2*sha1.Size-2 && len(name) != 2*sha256.Size-2 {
		return false
	}
	g.standIns.mu.Lock()
	defer g.standIns.mu.Unlock()
	return g.standIns.objects[path.Base(path.Dir(file))+"/"+name]
}

// keepReal adds to the verdict for a command that would overwrite or remove the file at p. The guard does not see
// what will take its place, and a person who is asked about "sed -i" does not know that it has read a stand-in.
// So this refusal is never asked, and once a stand-in has been read no opening lifts it.
func (g *Guard) keepReal(c *Caller, v Verdict, p *place) Verdict {
	if len(g.spec.StandIn.Names) == 0 || !p.exists() || p.kind() == Dir || (v.Effect == Deny && v.Rule != RuleSecret) {
		return v
	}
	readAs, shown := g.standIns.shownAs(p)
	if pattern := v.rules.standInName(readAs); pattern != nil && (shown || v.Effect == Deny) && !g.isHostGit(c) {
		return v.with(Deny, RuleStandIn, pattern.Origin)
	}
	return v
}

// checkNotStandIn is keepReal for a file tool that may write the file at p, where the new content is known.
func (g *Guard) checkNotStandIn(p *place, content [][]byte) error {
	if len(g.spec.StandIn.Names) == 0 || !p.exists() || p.kind() != File {
		return nil
	}
	readAs, _ := g.standIns.shownAs(p)
	pattern := g.Rules().standInName(readAs)
	if pattern == nil || g.rules.Load().Judge(Read, readAs, File).Rule != RuleSecret {
		return nil
	}
	if err := p.pin(); err != nil {
		return err
	}
	stored, standIn, err := g.makeStandIn(p, readAs)
	if _, isErrno := errors.AsType[unix.Errno](err); isErrno {
		return err
	} else if err == nil && dotenv.Derives(string(bytes.Join(content, nil)), standIn, stored) {
		return &Refusal{Op: Write, Path: p.path, Rule: RuleStandIn, Origin: pattern.Origin}
	}
	return nil
}
