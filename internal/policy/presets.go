package policy

import (
	"fmt"
	"io/fs"
	"strings"

	"supervisor/internal/text"
	"supervisor/policies"
)

const defaultPreset = "default"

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

func presetName(name string) error {
	if _, err := fs.Stat(policies.Files, name+".toml"); err != nil || strings.HasPrefix(name, agentsFolder+"/") {
		known := Presets()
		return fmt.Errorf("no preset is named %q%s; the presets are %s, and a file's name ends in .toml",
			name, text.Suggest(name, known), strings.Join(known, ", "))
	}
	return nil
}
