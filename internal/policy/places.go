package policy

import (
	"path/filepath"
	"slices"
)

const (
	configName = "config.toml"
	// A project has these folders at its top.
	vibeFolder, ownFolder = ".vibe", ".supervisor"
)

// UserConfigPath is where the user's config lies in home.
const UserConfigPath = ".config/supervisor/" + configName

// homes returns the folders of the user's settings, lowest first.
func (l *loader) homes() (homes []source) {
	if home := l.from.VibeHome; home != "" {
		homes = append(homes, source{path: home, top: home, standing: l.usersStanding(l.from.VibeHomeInRoot), isVibes: true})
	}
	if home := filepath.Dir(l.from.UserConfig); l.from.UserConfig != "" {
		homes = append(homes, source{path: home, top: home, standing: l.usersStanding(l.from.UserConfigInRoot)})
	}
	return homes
}

// protectUsualHomes covers the settings that a variable has moved us away from, since they count once it is unset.
func (l *loader) protectUsualHomes() {
	for _, inHome := range [...]string{vibeFolder, filepath.Dir(UserConfigPath)} {
		home := filepath.Join(l.from.Home, inHome)
		if l.from.Home != "" && home != l.from.VibeHome && home != filepath.Dir(l.from.UserConfig) {
			l.protect(home + "/" + configName)
			l.protectAgents(home + "/" + agentsFolder)
		}
	}
}

func (l *loader) usersStanding(inRoot bool) standing {
	switch {
	case !inRoot:
		return personal
	case l.from.Trusted:
		return project
	}
	return untrusted
}

// projects returns the folders of the projects' settings, lowest first.
func (l *loader) projects() (folders []source) {
	for _, top := range l.from.Projects {
		for _, name := range [...]string{vibeFolder, ownFolder} {
			folder := source{path: filepath.Join(top, name), top: top, standing: project, isVibes: name == vibeFolder}
			if folder.path != l.from.VibeHome && folder.path != filepath.Dir(l.from.UserConfig) && !slices.Contains(folders, folder) {
				folders = append(folders, folder)
			}
		}
	}
	return folders
}
