package policy

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// NamesFile reports whether a value of --policy is a file, and not a preset.
func NamesFile(name string) bool {
	return strings.Contains(name, "/") || strings.HasSuffix(name, ".toml")
}

// configs adds every layer below the agent, lowest first.
func (l *loader) configs() (err error) {
	policyFile := ""
	if name := l.from.Policy; NamesFile(name) {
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
	if err == nil && l.from.Saw != nil {
		l.from.Saw(file.path, data)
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
