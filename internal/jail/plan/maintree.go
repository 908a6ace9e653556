package plan

import (
	"path"

	"supervisor/internal/sys"
)

// MainTree returns one folder for all the worktrees of a repository: its main work tree, or its git folder
// if it has none that can be a project. Any other folder stands for itself, as does one that its repository does not point back to.
func (h *Host) MainTree(top string) string {
	s := survey{host: h}
	if !s.exists(top + "/.git") {
		return top
	}
	switch own, common, pointsBack := s.findGitFolders(top); {
	case !pointsBack || own == common:
		return top
	case path.Base(common) == ".git" && !sys.Within(h.Real(h.home()), path.Dir(common)):
		return path.Dir(common)
	default:
		return common
	}
}
