package cli

import (
	"errors"
	"fmt"
	"slices"

	"supervisor/internal/policy"
	"supervisor/internal/trust"
)

// Policy reads the layers, once. If the options are interactive, it first asks about
// what is not yet trusted or approved.
func (s *Setting) Policy() (*policy.Policy, error) {
	if s.policy == nil && s.loadErr == nil {
		s.policy, s.loadErr = s.load()
	}
	return s.policy, s.loadErr
}

func (s *Setting) load() (*policy.Policy, error) {
	if s.options.Interactive {
		if err := s.askTrust(); err != nil {
			return nil, err
		}
	}
	review, err := s.Review()
	if err == nil && s.options.Interactive && review.ApprovalsFile != "" {
		review, err = s.Approve(review, func(c trust.Change) bool { return trust.AskWidening(trust.AtTerminal, c) })
	}
	if err != nil {
		return nil, err
	}
	s.survey = review.Survey
	return review.Policy, nil
}

// userSources are the layers that do not depend on trust.
func (s *Setting) userSources() policy.Sources {
	o, config, vibeHome := s.options, s.Host.OwnPath(policy.UserConfigPath), s.Host.VibeHome()
	return policy.Sources{
		Policy: o.Policy, Env: o.Env, Agent: o.Agent, AutoApprove: o.AutoApprove, SmartApprove: o.SmartApprove,
		Importers: o.Importers, Secrets: o.Secrets, AllowHosts: o.AllowHosts, Publish: o.Publish, SSHAgent: o.SSHAgent, Profiles: s.profiles,
		Home:       s.Host.OwnPath("."),
		UserConfig: config, UserConfigInRoot: s.reaches(config),
		VibeHome: vibeHome, VibeHomeInRoot: s.reaches(vibeHome),
		InRoot: s.reaches, EverInRoot: s.Workspace.Reach(s.Host, &policy.Policy{}).CoversPolicy,
	}
}

func (s *Setting) reaches(path string) bool { return path != "" && s.Workspace.Reaches(s.Host, path) }

// GrantsFile returns the file that keeps the answers given for always: the user's config. It need not exist.
func (s *Setting) GrantsFile() (string, error) {
	config := s.Host.OwnPath(policy.UserConfigPath)
	switch {
	case config == "":
		return "", errors.New("there is no home folder to keep your config in; set HOME or XDG_CONFIG_HOME")
	case s.reaches(config):
		return "", fmt.Errorf("your config %s lies in the workspace, so it counts as a project's; set XDG_CONFIG_HOME to a folder outside", config)
	}
	return config, nil
}

// SkillFolder may hold skills. Project is the folder that its links must stay in; the user's own has none.
type SkillFolder struct{ Path, Project string }

// SkillFolders returns the folders that may hold skills, the one that wins a name first.
// They need not exist. There are none if the policy cannot be read.
func (s *Setting) SkillFolders() (folders []SkillFolder) {
	if _, err := s.Policy(); err != nil {
		return nil
	}
	for _, project := range slices.Backward(s.survey.Applied()) {
		folders = append(folders, SkillFolder{project + "/.vibe/skills", project}, SkillFolder{project + "/.agents/skills", project})
	}
	for _, own := range [...]string{s.Host.VibeHome(), s.Host.OwnPath(".agents")} {
		folder := SkillFolder{Path: own + "/skills"}
		if own == "" || slices.ContainsFunc(folders, func(known SkillFolder) bool { return known.Path == folder.Path }) {
			continue
		}
		if s.reaches(folder.Path) {
			folder.Project = s.Workspace.Dir()
		}
		if folder.Project == "" || s.survey.IsTrusted() {
			folders = append(folders, folder)
		}
	}
	return folders
}
