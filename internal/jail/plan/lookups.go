package plan

import (
	"fmt"
	"path"

	"supervisor/internal/policy"
)

// RootAbove returns the outermost root, of this jail or of an earlier one, that has a real path
// beneath its top. Settings are protected only at the top, so that jail could write those at the path.
// No time is compared: a jail can move old files into place.
func (w *Workspace) RootAbove(resolved string) (outermost string) {
	for folder := path.Dir(resolved); folder != "/"; folder = path.Dir(folder) {
		if w.holds(folder) || w.history.firstUse(folder) != 0 {
			outermost = folder
		}
	}
	return outermost
}

// Repository is the work tree at Top, its git folder, and the one that it shares with other work trees.
type Repository struct{ Top, Own, Common string }

// Repository finds the repository that a jail in the working directory would get.
func (w *Workspace) Repository(host *Host, pol *policy.Policy) (Repository, error) {
	s := newSurvey(host, w, pol)
	if err := s.run(); err != nil {
		return Repository{}, err
	}
	if s.repositoryTop == "" {
		return Repository{}, fmt.Errorf(`%s is in no git repository that a jail may use; start in one, or run "git init"`, w.Dir())
	}
	own, common, _ := s.findGitFolders(s.repositoryTop) // the survey has accepted them
	return Repository{Top: s.repositoryTop, Own: own, Common: common}, nil
}
