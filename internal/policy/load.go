package policy

import (
	"errors"
	"fmt"
	"strings"
)

// Sources name the layers of a policy.
type Sources struct {
	// Policy is the value of --policy: a preset, a file, or empty for the default.
	Policy string
	// UserConfig is the absolute path of the user's config. It need not exist.
	UserConfig string
	// UserConfigInRoot says that a jail could have written it, so that it may only tighten.
	UserConfigInRoot bool
	// Env holds the values of --env, each NAME or NAME=VALUE.
	Env []string

	// Home is the user's home folder, and VibeHome the absolute path of Vibe's. It need not exist.
	Home, VibeHome string
	// VibeHomeInRoot says that a jail could have written there, so that it counts as a project's.
	VibeHomeInRoot bool
	// InRoot reports whether a jail could have written a file, through a link too. It is asked about
	// each of the user's files that exists, since one can lie in a root though its folder does not. It may be nil.
	InRoot func(path string) bool
	// EverInRoot is InRoot for earlier jails too. It is asked about a file that gives a secret's source. It may be nil.
	EverInRoot func(path string) bool
	// Projects are the trusted folders whose settings apply, lowest first.
	Projects []string
	// Trusted says that the working directory is trusted. That decides for a user's file in a root.
	Trusted bool
	// IsApproved reports whether a person approved exactly these widenings of a project's file. Nil approves none.
	IsApproved func(Widening) bool
	// Saw hears the bytes of each config and agent that is found, before they are used. It may be nil.
	Saw func(path string, data []byte)

	// Agent, AutoApprove and SmartApprove are the flags of those names.
	Agent                     string
	AutoApprove, SmartApprove bool
	// Profiles returns the agents of the enabled plugins. It may be nil.
	Profiles func() []Profile

	// Importers holds the values of --protect-imports.
	Importers []string
	// Secrets, AllowHosts, Publish and SSHAgent are the flags of those names.
	Secrets, AllowHosts, Publish []string
	SSHAgent                     bool
}

// Load reads the layers, lowest first: presets, Vibe's config, the user's, those of the
// projects, the policy file, the agent, flags. Every policy includes the default preset.
func Load(from Sources) (*Policy, error) {
	if from.AutoApprove && from.SmartApprove {
		return nil, errors.New("--auto-approve asks about no call and --smart-approve about risky ones; give one of them")
	}
	l := newLoader(from, parsedDefault)
	l.loaded[defaultPreset] = true
	if err := l.configs(); err != nil {
		return nil, err
	}
	if err := l.agent(); err != nil {
		return nil, err
	}
	l.restrict()
	if err := l.env(from.Env); err != nil {
		return nil, err
	}
	if err := l.network(); err != nil {
		return nil, err
	}
	for _, file := range from.Importers {
		if err := relativePath(file); err != nil {
			return nil, fmt.Errorf("--protect-imports %q: %w", file, err)
		}
		l.policy.Importers = append(l.policy.Importers, Entry{Value: file, Origin: "--protect-imports"})
	}
	l.protectUsualHomes()
	if l.from.SSHAgent {
		l.policy.SSHAgent = append(l.policy.SSHAgent, Entry{Value: "true", Origin: "--ssh-agent"})
	}
	l.fillLimits()
	l.policy.Settings = l.settings.sorted()
	l.fillCalls()
	if err := l.fillSecrets(); err != nil {
		return nil, err
	}
	if err := l.policy.checkGuest(); err != nil {
		return nil, err
	}
	if err := l.checkServers(); err != nil {
		return nil, err
	}
	return l.policy, nil
}

type loader struct {
	from     Sources
	policy   *Policy
	settings settings
	// loaded has the presets that were read.
	loaded map[string]bool
	// agentPaths are the folders that agent_paths name.
	agentPaths []source
	// ignoredSources has the origin of each secret's source that its file may not give.
	ignoredSources map[string]string
	// personsSettings has the keys that choose the agent, as they are without the projects.
	personsSettings settings
	// personsServers are those that no project declared.
	personsServers []*Server
	// vibesAgentOrigin is the last default_agent in a file of Vibe's.
	vibesAgentOrigin string
	// agentAwaitsApproval says that a folder or file of agents was left out for want of it.
	agentAwaitsApproval bool
}

func newLoader(from Sources, start Policy) *loader {
	l := &loader{from: from, policy: &start, settings: make(settings, len(start.Settings)), loaded: map[string]bool{}}
	for _, s := range start.Settings {
		l.settings[slot{s.Key, s.Name}] = s
	}
	l.personsSettings = settings{{key: keyDefaultAgent}: l.settings[slot{key: keyDefaultAgent}]}
	return l
}

func (l *loader) warn(format string, args ...any) {
	l.policy.Warnings = append(l.policy.Warnings, fmt.Sprintf(format, args...))
}

// protect keeps the jail from changing a file or folder.
func (l *loader) protect(path string) {
	l.policy.Files = append(l.policy.Files, Entry{Value: path, Origin: "the policy's own file"})
}

func (l *loader) env(flags []string) error {
	for _, flag := range flags {
		list, check := &l.policy.PassEnv, variablePattern
		name, _, hasValue := strings.Cut(flag, "=")
		if hasValue {
			list, check = &l.policy.SetEnv, assignment
		}
		if err := check(flag); err != nil {
			return fmt.Errorf("--env %q: %w", name, err)
		}
		*list = append(*list, Entry{Value: flag, Origin: "--env"})
	}
	return nil
}
