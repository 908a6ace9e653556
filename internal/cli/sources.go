package cli

import (
	"errors"
	"fmt"
	"slices"

	"supervisor/internal/policy"
)

const userConfig = ".config/supervisor/config.toml"

// Policy reads the layers, once. If the options are interactive, it first asks about
// what is not yet trusted or approved.
func (s *Setting) Policy() (*policy.Policy, error) {
	if s.policy == nil && s.loadErr == nil {
		s.policy, s.loadErr = s.load()
	}
	return s.policy, s.loadErr
}

func (s *Setting) load() (*policy.Policy, error) {
	from := s.userSources()
	s.projects = s.Workspace.Roots()[1:]
	if s.options.Trust {
		s.projects = append(s.projects, s.Workspace.Dir())
	}
	from.Projects, from.Trusted = s.projects, s.options.Trust
	return policy.Load(from)
}

// userSources are the layers that do not depend on trust.
func (s *Setting) userSources() policy.Sources {
	o, config, vibeHome := s.options, s.Host.OwnPath(userConfig), s.Host.VibeHome()
	return policy.Sources{
		Policy: o.Policy, Env: o.Env, Agent: o.Agent, AutoApprove: o.AutoApprove, SmartApprove: o.SmartApprove,
		Home:       s.Host.OwnPath("."),
		UserConfig: config, UserConfigInRoot: s.reaches(config),
		VibeHome: vibeHome, VibeHomeInRoot: s.reaches(vibeHome),
	}
}

func (s *Setting) reaches(path string) bool { return path != "" && s.Workspace.Reaches(s.Host, path) }

// GrantsFile returns the file that keeps the answers given for always: the user's config. It need not exist.
func (s *Setting) GrantsFile() (string, error) {
	config := s.Host.OwnPath(userConfig)
	switch {
	case config == "":
		return "", errors.New("there is no home folder to keep your config in; set HOME or XDG_CONFIG_HOME")
	case s.reaches(config):
		return "", fmt.Errorf("your config %s lies in the workspace, so it counts as a project's; set XDG_CONFIG_HOME to a folder outside", config)
	}
	return config, nil
}

// SkillFolders returns the folders that may hold skills, the one that wins a name first.
// They need not exist. There are none if the policy cannot be read.
func (s *Setting) SkillFolders() (folders []string) {
	if _, err := s.Policy(); err != nil {
		return nil
	}
	for _, project := range slices.Backward(s.projects) {
		folders = append(folders, project+"/.vibe/skills", project+"/.agents/skills")
	}
	for _, own := range [...]string{s.Host.VibeHome(), s.Host.OwnPath(".agents")} {
		if own != "" && (s.options.Trust || !s.reaches(own)) && !slices.Contains(folders, own+"/skills") {
			folders = append(folders, own+"/skills")
		}
	}
	return folders
}
