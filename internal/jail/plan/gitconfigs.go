package plan

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/gitfile"
	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
)

// guardModules finds the repositories of submodules, whose names may hold slashes.
func (s *survey) guardModules(folder string, depth int) error {
	const maxDepth = 32
	var inside []string
	isRepository := false
	err := sys.EachEntry(unix.AT_FDCWD, folder, func(name string, kind uint8) bool {
		if isRepository = isRepository || (name == "config" && kind != unix.DT_DIR); kind == unix.DT_DIR || kind == unix.DT_UNKNOWN {
			inside = append(inside, folder+"/"+name)
		}
		return true
	})
	if pathguard.IsAbsent(err) || depth > maxDepth {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot list %s: %w; restore its permissions", folder, err)
	}
	if isRepository {
		inside, err = []string{folder + "/modules"}, s.guardConfigs(nil, 0, folder+"/config", folder+"/config.worktree")
	}
	for _, next := range inside {
		err = cmp.Or(err, s.guardModules(next, depth+1))
	}
	return err
}

// maxIncludeDepth is git's own limit.
const maxIncludeDepth = 10

// guardConfigs treats the files that one repository's configs include as part of them, and holds the work
// trees and the remotes that they name. Git resolves a remote's path from any of the repository's trees.
func (s *survey) guardConfigs(trees []string, depth int, files ...string) error {
	var remotes, included []string
	if depth == 0 {
		// People type this name whether or not the remote is there, and another jail may remove it.
		remotes = []string{"origin"}
	}
	for _, file := range files {
		entries, err := s.anchorConfig(file, depth)
		if err != nil {
			return err
		}
		remotes = append(remotes, gitfile.LocalRemotes(entries)...)
		for _, entry := range entries {
			if isInclude(entry) {
				included = append(included, s.gitPath(path.Dir(file), entry.Value))
			} else if entry.Key() == "core.worktree" {
				trees = append(slices.Clip(trees), pathguard.AbsoluteFrom(path.Dir(file), entry.Value))
				s.holdWorkTree(pathguard.Checkout, trees[len(trees)-1])
			}
		}
	}
	for _, tree := range trees {
		for _, remote := range remotes {
			s.holdWorkTree(pathguard.WorkTree, s.gitPath(tree, remote))
		}
	}
	if included == nil {
		return nil
	}
	return s.guardConfigs(trees, depth+1, included...)
}

// anchorConfig guards a config whose name does not give it away, and returns its entries unless it has been seen.
func (s *survey) anchorConfig(file string, depth int) ([]gitfile.Entry, error) {
	anchor := pathguard.Anchor{Path: path.Clean(file), Mark: pathguard.GitConfig, Origin: repositoryOrigin}
	route, _ := s.host.follow(file) // a file that is missing now may not be planted either
	if depth > 0 || len(route.Links) > 0 {
		if depth > maxIncludeDepth || slices.Contains(s.anchors, anchor) {
			return nil, nil
		}
		s.anchor(anchor.Mark, file, anchor.Origin)
	}
	entries, err := readGitConfig(route.Real)
	if err != nil && (depth == 0 || s.workspace.holds(route.Real)) {
		return nil, fmt.Errorf("cannot read %s, and so cannot guard the files that it names: %w; mend it outside the jail", file, err)
	}
	return entries, nil
}

func (s *survey) holdWorkTree(mark pathguard.Mark, absolute string) {
	// The user's own bare repository is left as it is.
	if route, _ := s.host.follow(absolute); s.workspace.holds(route.Real) &&
		!strings.HasSuffix(route.Real, ".git") && !s.isBareRepository(route.Real) {
		s.anchor(mark, route.Real, repositoryOrigin)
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
