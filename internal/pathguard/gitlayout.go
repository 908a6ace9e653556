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
	gitRemotes             // REPO/remotes and REPO/branches
)

// gitPlace is where a path stands in that layout. It depends on names only, so
// that it cannot change between a check and a use.
type gitPlace struct {
	part gitPart
	// inModules is set beneath REPO/modules. A submodule's name may hold slashes,
	// so any folder there can be a repository.
	inModules bool
	// inRefs is set at and beneath a folder "refs" there. Refs have names such as remotes/NAME,
	// so those are ordinary there, and no pointer may lead there.
	inRefs bool
	// isRemote is set at an entry of gitRemotes. Git takes a file there for the URL of
	// a remote that no config defines, and a push runs the hooks of what it names.
	isRemote bool
}

func (g gitPlace) isRepository() bool {
	return g.part == gitDot || g.part == gitRepo || g.part == gitWorktree || g.inModules
}

// step gives the place of the entry with this folded name.
func (g gitPlace) step(name string) gitPlace {
	next := gitPlace{inModules: g.inModules, inRefs: g.inRefs, isRemote: g.part == gitRemotes}
	switch {
	case g.part == gitHooks || g.part == gitHook:
		next.part = gitHook
	case name == ".git":
		next.part, next.inRefs = gitDot, false
	case strings.HasSuffix(name, ".git"):
		next.part, next.inRefs = gitRepo, false
	case g.isRepository() && name == "modules":
		next.inModules = true
	case g.isRepository() && repositoryPart(name) != notGit && (g.inModules || g.part != gitWorktrees):
		next.part = repositoryPart(name)
	case g.isRepository() && !g.inRefs && (name == "remotes" || name == "branches"):
		next.part = gitRemotes // before the next case, since a submodule can be called "worktrees"
	case g.part == gitWorktrees:
		next.part = gitWorktree
	case g.part == gitObjects && name == "info":
		next.part = gitObjectsInfo
	case g.part == gitObjectsInfo && name == "alternates":
		next.part = gitAlternates
	case g.inModules && name == "refs":
		next.inRefs = true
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
