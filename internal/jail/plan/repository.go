package plan

import (
	"errors"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/gitfile"
	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
	"supervisor/internal/text"
)

const (
	repositoryOrigin = "the workspace's repository"
	maxSmallFile     = 4 << 20
)

// Git is never run to find a repository: it would obey files that a jail wrote.

// addRepository adds what git needs in order to work in a root. Only from the
// working directory does the search go upwards.
func (s *survey) addRepository(root string, upwards bool) error {
	if s.isBareRepository(root) {
		return s.guardRepository(root, root, root)
	}
	top := root
	for !s.exists(top + "/.git") {
		if top = path.Dir(top); !upwards || !s.mayGrant(top) {
			return nil
		}
	}
	// A jail can delete its own repository, and must not inherit the one around it.
	if first := s.workspace.history.repositoryTop(); upwards && first != top && sys.Within(first, top) && !s.workspace.holds(top) {
		s.warnings = append(s.warnings, "the repository at "+first+" is gone; to use the one around it, pass --add-dir "+text.ShellWord(top))
		return nil
	}
	own, common, pointsBack := s.findGitFolders(top)
	if !s.workspace.holds(common) {
		if !pointsBack || !s.mayGrant(common) {
			if common != "" && top == root && s.exists(common+"/HEAD") {
				s.warnOfStorage(common)
			}
			return nil
		}
		s.grantRoot(common, repositoryOrigin)
	}
	// Without the rest of the tree, "git commit -a" would record it as deleted.
	if top != root {
		s.grants = append(s.grants, grant{Area: pathguard.Area{Path: top, Zone: pathguard.ReadOnly, Origin: repositoryOrigin}})
		s.addTop(top)
	}
	if upwards {
		s.repositoryTop = top
	}
	return s.guardRepository(top, own, common)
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
	entries, _ := readGitConfig(own + "/config") // without them nothing points back
	for _, entry := range entries {
		if entry.Key() == "core.worktree" {
			back, err := s.host.follow(pathguard.AbsoluteFrom(own, entry.Value))
			ok = err == nil && back.Real == top
		}
	}
	return own, own, ok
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

// readGitConfig gives nothing for a file that is not there.
func readGitConfig(file string) ([]gitfile.Entry, error) {
	data, err := sys.ReadFile(unix.AT_FDCWD, file, 0, maxSmallFile)
	if pathguard.IsAbsent(err) || errors.Is(err, sys.ErrNotRegular) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return gitfile.ParseConfig(data)
}

// guardRepository anchors the parts of a repository that their names do not give away.
// It fails on a config that it cannot read: an earlier jail may have made it so.
func (s *survey) guardRepository(top, own, common string) error {
	if !strings.HasSuffix(common, ".git") {
		s.anchor(pathguard.GitDir, common, repositoryOrigin)
	}

	trees, records := []string{top}, []string{own}
	// "git worktree prune" and "git gc" delete the record of a work tree that they cannot
	// find, so each one outside gets an empty stand-in for its pointer.
	_ = sys.EachEntry(unix.AT_FDCWD, common+"/worktrees", func(name string, _ uint8) bool { // most repositories have none
		record := common + "/worktrees/" + name
		switch pointer, ok := s.readPointer(record+"/gitdir", ""); {
		case !ok || record == own || path.Base(pointer) != ".git":
		case s.workspace.holds(pointer):
			trees, records = append(trees, path.Dir(pointer)), append(records, record)
			s.holdWorkTree(pathguard.Checkout, path.Dir(pointer))
		default:
			if back, _ := s.readPointer(pointer, "gitdir: "); back == record {
				s.files, s.otherTrees = append(s.files, File{Path: pointer}), append(s.otherTrees, path.Dir(pointer))
			}
		}
		return true
	})
	s.warnOfAlternates(common)
	err := s.guardConfigs(trees, 0, common+"/config")
	for i, record := range records { // each work tree has a config and submodules of its own
		err = errors.Join(err, s.guardConfigs(trees[i:i+1], 0, record+"/config.worktree"), s.guardModules(record+"/modules", 0))
	}
	return err
}

func (s *survey) warnOfStorage(folder string) {
	s.warnings = append(s.warnings, "git keeps this repository's data in "+folder+", which is outside the workspace; for git to work, pass --add-dir "+text.ShellWord(folder))
}

func (s *survey) warnOfAlternates(common string) {
	list, _ := sys.ReadFile(unix.AT_FDCWD, common+"/objects/info/alternates", 0, maxSmallFile) // most repositories have none
	for line := range strings.Lines(string(list)) {
		route, err := s.host.follow(pathguard.AbsoluteFrom(common+"/objects", strings.TrimSpace(line)))
		if err == nil && !sys.Within(route.Real, common) && !s.workspace.holds(route.Real) && !s.listed(s.policy.Readable, route.Real, sys.Within) {
			s.warnOfStorage(route.Real)
			return
		}
	}
}
