package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
	"supervisor/internal/text"
	"supervisor/policies"
)

const (
	defaultPreset = "default"
	maxFileSize   = 1 << 20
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
	// Projects are the trusted folders whose settings apply, lowest first.
	Projects []string
	// Trusted says that the working directory is trusted. That decides for a user's file in a root.
	Trusted bool
	// IsApproved reports whether a person approved exactly these widenings of a project's file. Nil approves none.
	IsApproved func(Widening) bool

	// Agent, AutoApprove and SmartApprove are the flags of those names.
	Agent                     string
	AutoApprove, SmartApprove bool
}

// Widening is all that one of a project's files would open: paths, variables, grants, model providers.
type Widening struct {
	// File is absolute.
	File string
	// Lines are sorted, each "key = value". They hold no line numbers, so a comment or a new order changes nothing.
	Lines []string
}

// Load reads the layers, lowest first: presets, the user's config, the policy
// file, flags. Every policy includes the default preset.
func Load(from Sources) (*Policy, error) {
	l := loader{policy: new(parsedDefault), loaded: map[string]bool{defaultPreset: true}}
	isFile := strings.Contains(from.Policy, "/") || strings.HasSuffix(from.Policy, ".toml")
	if from.Policy != "" && !isFile {
		if err := l.presets(List{{Value: from.Policy, Origin: "--policy"}}); err != nil {
			return nil, err
		}
	}
	if from.UserConfig != "" {
		if err := l.file(from.UserConfig, from.UserConfigInRoot); err != nil && !isAbsent(from.UserConfig, err) {
			return nil, err
		}
	}
	if isFile {
		if err := l.file(from.Policy, false); err != nil {
			return nil, err
		}
	}
	return l.policy, l.env(from.Env)
}

//go:generate go run ./gen

// ParseDefault reads the default preset. Every start needs it, and parsing it would
// be a third of the planning, so Load uses a generated copy that a test keeps current.
// The copy's lists are full to their capacity, so appending never changes them.
func ParseDefault() (*Policy, error) {
	l := loader{policy: &Policy{}, loaded: map[string]bool{}}
	return l.policy, l.presets(List{{Value: defaultPreset}})
}

// isAbsent tells a config that was never written from one that is broken, such
// as a dangling link, whose deny rules must not be dropped silently. A folder
// that we may not search is another user's home.
func isAbsent(path string, err error) bool {
	var st unix.Stat_t
	return (errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, fs.ErrPermission)) &&
		unix.Lstat(path, &st) != nil
}

type loader struct {
	policy *Policy
	loaded map[string]bool
}

func (l *loader) presets(names List) error {
	for _, name := range names {
		if l.loaded[name.Value] {
			continue
		}
		l.loaded[name.Value] = true
		data, err := policies.Files.ReadFile(name.Value + ".toml")
		if err != nil {
			known := Presets()
			return fmt.Errorf("%s: no preset is named %q%s; the presets are %s, and a file's name ends in .toml",
				name.Origin, name.Value, text.Suggest(name.Value, known), strings.Join(known, ", "))
		}
		parsed, err := parse("policies/"+name.Value+".toml", data, true)
		if err != nil {
			return err
		}
		if err := l.add(parsed); err != nil {
			return err
		}
		if !strings.Contains(name.Value, "/") {
			l.policy.Layers = append(l.policy.Layers, name.Value)
		}
	}
	return nil
}

// Presets returns the names that --policy takes.
func Presets() []string {
	names, _ := fs.Glob(policies.Files, "*.toml") // the pattern is valid
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, ".toml")
	}
	return names
}

func (l *loader) file(path string, tightenOnly bool) error {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	l.policy.Files = append(l.policy.Files, Entry{Value: absolute, Origin: "the policy's own file"})
	data, err := sys.ReadFile(unix.AT_FDCWD, path, 0, maxFileSize)
	if errors.Is(err, sys.ErrTooLarge) {
		return fmt.Errorf("%s: a policy file may hold at most 1 MiB", path)
	} else if err != nil {
		return fmt.Errorf("cannot read the policy %s: %w; fix the file or its path", path, err)
	}
	parsed, err := parse(path, data, false)
	if err != nil {
		return err
	}
	if tightenOnly {
		l.dropWidening(extendsKey, &parsed.extends)
		for i, k := range schema {
			if !k.tightens {
				l.dropWidening(k.name, &parsed.lists[i])
			}
		}
	}
	err = l.add(parsed)
	l.policy.Layers = append(l.policy.Layers, absolute)
	return err
}

func (l *loader) dropWidening(name string, list *List) {
	if len(*list) > 0 {
		l.policy.Warnings = append(l.policy.Warnings, fmt.Sprintf(
			"%s: %s is ignored: the file lies in the workspace, so it may only tighten; move it outside", (*list)[0].Origin, name))
	}
	*list = nil
}

func (l *loader) add(parsed *layer) error {
	if err := l.presets(parsed.extends); err != nil {
		return err
	}
	for i, k := range schema {
		list := k.list(l.policy)
		*list = append(*list, parsed.lists[i]...)
	}
	return nil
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
