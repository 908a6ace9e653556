package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"supervisor/policies"
)

const (
	defaultPreset = "default"
	configName    = "config.toml"
	// A project has these folders at its top.
	vibeFolder, ownFolder = ".vibe", ".supervisor"
)

// UserConfigPath is where the user's config lies in home.
const UserConfigPath = ".config/supervisor/" + configName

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

	// Agent, AutoApprove and SmartApprove are the flags of those names.
	Agent                     string
	AutoApprove, SmartApprove bool
	// Profiles returns the agents of the enabled plugins. It may be nil.
	Profiles func() []Profile

	// Secrets, AllowHosts, Publish and SSHAgent are the flags of those names.
	Secrets, AllowHosts, Publish []string
	SSHAgent                     bool
}

// Widening is all that one of a project's files would open: paths, variables, grants, model providers.
type Widening struct {
	// File is absolute.
	File string
	// Lines are sorted, each "key = value". They hold no line numbers, so a comment or a new order changes nothing.
	Lines []string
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

//go:generate go run ./gen

// ParseDefault reads the default preset. Every start needs it, and parsing it would
// be a third of the planning, so Load uses a generated copy that a test keeps current.
// The copy's lists are full to their capacity, so appending never changes them.
func ParseDefault() (*Policy, error) {
	l := newLoader(Sources{}, Policy{})
	err := l.preset(defaultPreset)
	l.policy.Settings = l.settings.sorted()
	return l.policy, err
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

func (l *loader) configs() (err error) {
	policyFile := ""
	if name := l.from.Policy; strings.Contains(name, "/") || strings.HasSuffix(name, ".toml") {
		if policyFile, err = filepath.Abs(name); err != nil {
			return err
		}
	} else if name != "" {
		if err := presetName(name); err != nil {
			return fmt.Errorf("--policy: %w", err)
		}
		if err := l.preset(name); err != nil {
			return err
		}
	}
	for _, file := range l.homes() {
		if file.path += "/" + configName; !file.isVibes {
			file.path = l.from.UserConfig
		}
		l.protect(file.path)
		if err := l.config(file); err != nil {
			return err
		}
	}
	for _, file := range l.projects() {
		if file.path += "/" + configName; file.path == policyFile {
			continue
		}
		if err := l.config(file); err != nil {
			return err
		}
	}
	if policyFile == "" {
		return nil
	}
	l.protect(policyFile)
	file := source{path: l.from.Policy, top: filepath.Dir(policyFile), standing: personal}
	data, err := file.read()
	if err != nil {
		return err
	}
	return l.file(file, policyFile, data)
}

// config reads a file that need not exist.
func (l *loader) config(file source) error {
	data, found, err := l.look(&file)
	if !found {
		return err
	}
	// The walls guard a project's settings by name, and not what their links lead to.
	if file.isLinked && !slices.Contains(l.policy.Files.Values(), file.path) {
		l.protect(file.path)
	}
	return l.file(file, file.path, data)
}

// look reads a file if it exists, and lowers its standing if a jail could have written it.
func (l *loader) look(file *source) (data []byte, found bool, err error) {
	if data, err = file.read(); err != nil && file.isAbsent(err) {
		return nil, false, nil
	}
	if file.standing == personal && l.from.InRoot != nil {
		file.standing = l.usersStanding(l.from.InRoot(file.path))
	}
	return data, err == nil, err
}

func (l *loader) parse(file source, data []byte) (*layer, error) {
	parsed, err := parse(file, data, folders{l.from.Home, l.from.VibeHome, l.from.VibeHomeInRoot})
	if bad, ok := errors.AsType[*remark](err); ok {
		return nil, errors.New(file.message(bad))
	}
	return parsed, err
}

// file adds a layer, and lists it under a name unless that is empty.
func (l *loader) file(file source, name string, data []byte) error {
	parsed, err := l.parse(file, data)
	if err != nil {
		return err
	}
	const shown = 10
	for _, warning := range parsed.warnings[:min(len(parsed.warnings), shown)] {
		l.warn("%s", file.message(warning))
	}
	if more := len(parsed.warnings) - shown; more > 0 {
		l.warn("%s: %d more warnings follow once those are mended", file.path, more)
	}
	if err := l.add(file, l.admit(file, l.admitServers(file, name, l.admitSources(file, name, parsed.clauses)))); err != nil {
		return err
	}
	if name != "" {
		l.policy.Layers = append(l.policy.Layers, name)
	}
	return nil
}

func (l *loader) preset(name string) error {
	if l.loaded[name] {
		return nil
	}
	l.loaded[name] = true
	data, err := policies.Files.ReadFile(name + ".toml")
	if err != nil {
		return err
	}
	file := source{path: "policies/" + name + ".toml", standing: shipped}
	if strings.Contains(name, "/") {
		name = ""
	}
	return l.file(file, name, data)
}

// Presets returns the names that --policy takes.
func Presets() []string {
	names, _ := fs.Glob(policies.Files, "*.toml") // the pattern is valid
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, ".toml")
	}
	return names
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
