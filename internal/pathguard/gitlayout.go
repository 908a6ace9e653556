package pathguard

import "strings"

// gitPart is the role of a name in git's layout of a repository.
type gitPart uint8

const (
	notGit         gitPart = iota
	gitDot                 // ".git": a repository, or a pointer to one
	gitRepo                // "*.git"
	gitWorktrees           // REPO/worktrees
	gitWorktree            // REPO/worktrees/NAME, itself laid out as a repository
	gitHooks               // REPO/hooks
	gitHook                // anything beneath it
	gitConfig              // REPO/config
	gitConfigLock          // REPO/config.lock, which the host's git renames over the config
	gitCommonDir           // REPO/commondir
	gitBackPointer         // REPO/gitdir
	gitObjects             // REPO/objects
	gitObjectsInfo         // REPO/objects/info
	gitAlternates          // REPO/objects/info/alternates
)

// gitPlace is where a path stands in that layout. It depends on names only, so
// that it cannot change between a check and a use.
type gitPlace struct {
	part gitPart
	// inModules is set beneath REPO/modules. A submodule's name may hold slashes,
	// so any folder there can be a repository.
	inModules bool
}

func (g gitPlace) isRepository() bool {
	return g.part == gitDot || g.part == gitRepo || g.part == gitWorktree || g.inModules
}

// step gives the place of the entry with this folded name.
func (g gitPlace) step(name string) gitPlace {
	next := gitPlace{inModules: g.inModules}
	switch {
	case g.part == gitHooks || g.part == gitHook:
		next.part = gitHook
	case name == ".git":
		next.part = gitDot
	case strings.HasSuffix(name, ".git"):
		next.part = gitRepo
	case g.isRepository() && name == "modules":
		next.inModules = true
	case g.isRepository() && repositoryPart(name) != notGit && (g.inModules || g.part != gitWorktrees):
		next.part = repositoryPart(name)
	case g.part == gitWorktrees:
		next.part = gitWorktree
	case g.part == gitObjects && name == "info":
		next.part = gitObjectsInfo
	case g.part == gitObjectsInfo && name == "alternates":
		next.part = gitAlternates
	}
	return next
}

// repositoryPart names the entries that git itself gives a meaning. They are
// facts about git, not policy.
func repositoryPart(name string) gitPart {
	switch name {
	case "hooks":
		return gitHooks
	case "config", "config.worktree":
		return gitConfig
	case "config.lock", "config.worktree.lock":
		return gitConfigLock
	case "commondir":
		return gitCommonDir
	case "gitdir":
		return gitBackPointer
	case "worktrees":
		return gitWorktrees
	case "objects":
		return gitObjects
	}
	return notGit
}
