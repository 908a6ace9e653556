package plan

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/gitfile"
	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
)

const (
	repositoryOrigin = "the workspace's repository"
	maxSmallFile     = 4 << 20
)

// Git is never run to find a repository: it would obey files that a jail wrote.

// addRepository adds what git needs in order to work in a root. Only from the
// working directory does the search go upwards.
func (s *survey) addRepository(root string, upwards bool) {
	if s.isBareRepository(root) {
		s.guardRepository(root, root)
		return
	}
	top := root
	for !s.exists(top + "/.git") {
		if top = path.Dir(top); !upwards || !s.mayGrant(top) {
			return
		}
	}
	own, common, ok := s.findGitFolders(top)
	if !ok || (!s.workspace.holds(common) && !s.mayGrant(common)) {
		return
	}
	// Without the rest of the tree, "git commit -a" would record it as deleted.
	if top != root {
		s.grants = append(s.grants, grant{Area: pathguard.Area{Path: top, Zone: pathguard.ReadOnly, Origin: repositoryOrigin}})
		s.addTop(top)
	}
	if !s.workspace.holds(common) {
		s.grantRoot(common, repositoryOrigin)
	}
	s.guardRepository(own, common)
}

// mayGrant reports whether a folder that nobody named may join the jail. As for
// git itself, another user's does not count.
func (s *survey) mayGrant(resolved string) bool {
	route, err := s.host.follow(resolved)
	_, holdsHome := s.homeIn(resolved)
	_, hidden := s.hiddenBy(resolved)
	return err == nil && route.Owner == s.workspace.Identity.UID && route.Mode&unix.S_ISVTX == 0 && !holdsHome && !hidden && resolved != "/"
}

func (s *survey) isBareRepository(folder string) bool {
	return s.exists(folder+"/HEAD") && s.exists(folder+"/objects") && s.exists(folder+"/refs") && !s.exists(folder+"/.git")
}

// findGitFolders returns the git folder of the work tree at top, and the one that
// it shares with other work trees. A pointer leads out of the workspace only to a
// repository that points back.
func (s *survey) findGitFolders(top string) (own, common string, ok bool) {
	dotGit, _ := s.host.follow(top + "/.git") // the caller has seen it
	if dotGit.IsDir {
		return dotGit.Real, dotGit.Real, s.exists(dotGit.Real+"/HEAD") && (len(dotGit.Links) == 0 || s.workspace.holds(dotGit.Real))
	}
	if own, ok = s.readPointer(top+"/.git", "gitdir: "); !ok {
		return "", "", false
	}
	if common, ok = s.readPointer(own+"/commondir", ""); ok {
		back, _ := s.readPointer(own+"/gitdir", "")
		return own, common, back == top+"/.git" && path.Dir(own) == common+"/worktrees"
	}
	for _, entry := range readGitConfig(own + "/config") {
		if entry.Key() == "core.worktree" {
			back, err := s.host.follow(pathguard.AbsoluteFrom(own, entry.Value))
			ok = err == nil && back.Real == top
		}
	}
	return own, own, ok || s.workspace.holds(own)
}

func (s *survey) readPointer(file, prefix string) (string, bool) {
	data, err := sys.ReadFile(unix.AT_FDCWD, file, unix.RESOLVE_NO_SYMLINKS, maxSmallFile)
	if err != nil {
		return "", false
	}
	target, err := gitfile.ParsePointer(data, prefix)
	if err != nil {
		return "", false
	}
	route, err := s.host.follow(pathguard.AbsoluteFrom(path.Dir(file), target))
	return route.Real, err == nil
}

// readGitConfig gives nothing for a file that git could not use either.
func readGitConfig(file string) []gitfile.Entry {
	data, _ := sys.ReadFile(unix.AT_FDCWD, file, 0, maxSmallFile)
	entries, _ := gitfile.ParseConfig(data)
	return entries
}

// guardRepository anchors the parts of a repository that their names do not give away.
func (s *survey) guardRepository(own, common string) {
	if !strings.HasSuffix(common, ".git") {
		s.anchor(pathguard.GitDir, common, repositoryOrigin)
	}
	s.guardConfig(common+"/config", 0)
	s.guardConfig(own+"/config.worktree", 0)

	// Other work trees are absent from the jail, so "git worktree prune" and "git gc"
	// would delete their records.
	_ = sys.EachEntry(unix.AT_FDCWD, common+"/worktrees", func(name string, _ uint8) bool { // most repositories have none
		record := common + "/worktrees/" + name
		if tree, ok := s.readPointer(record+"/gitdir", ""); ok && record != own && !s.workspace.holds(tree) {
			s.anchor(pathguard.Protected, record, "the work tree "+path.Dir(tree))
		}
		return true
	})
}

// maxIncludeDepth is git's own limit.
const maxIncludeDepth = 10

// guardConfig treats the files that a config includes as part of it.
func (s *survey) guardConfig(file string, depth int) {
	anchor := pathguard.Anchor{Path: path.Clean(file), Mark: pathguard.GitConfig, Origin: repositoryOrigin}
	route, _ := s.host.follow(file) // a file that is missing now may not be planted either
	if depth > 0 || len(route.Links) > 0 {
		if depth > maxIncludeDepth || slices.Contains(s.anchors, anchor) {
			return
		}
		s.anchor(anchor.Mark, file, anchor.Origin)
	}
	for _, entry := range readGitConfig(route.Real) {
		if isInclude(entry) {
			s.guardConfig(s.gitPath(path.Dir(file), entry.Value), depth+1)
		}
	}
}

func isInclude(entry gitfile.Entry) bool {
	return (entry.Section == "include" || entry.Section == "includeif") && entry.Name == "path" && entry.Value != ""
}

// gitPath expands a path in a git config that lies in folder.
func (s *survey) gitPath(folder, value string) string {
	if rest, ok := strings.CutPrefix(value, "~/"); ok {
		return path.Join(s.home, rest)
	}
	return pathguard.AbsoluteFrom(folder, value)
}
