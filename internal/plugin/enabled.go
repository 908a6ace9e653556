// Package plugin keeps the plugins of each project: what was imported, what a person
// reviewed and enabled, and the values that they entered.
package plugin

import (
	"fmt"
	"maps"
	"os"
	"slices"

	"supervisor/internal/plugin/manifest"
)

// Enabled is a plugin that a person reviewed and switched on for a project.
type Enabled struct {
	Manifest *manifest.Manifest
	// Folder holds the reviewed bytes, and DataFolder what its servers keep. Both exist, and are real paths.
	Folder, DataFolder string
	// Values are by the variable's name. They are only those that the manifest may have.
	Values map[string]Value
}

// Missing returns the variables that a server requires, and that have no value.
func (e Enabled) Missing(server manifest.Server) (names []string) {
	for _, v := range server.Environment {
		if _, isSet := e.Values[v.Name]; v.Required && !isSet {
			names = append(names, v.Name)
		}
	}
	return names
}

// Enabled returns the enabled plugins, sorted by id. One that cannot be loaded is left out, with a warning.
func (s Store) Enabled() (enabled []Enabled, warnings []string) {
	state, err := s.Read()
	if err != nil {
		return nil, []string{"no plugin is loaded: " + err.Error()}
	}
	for _, id := range slices.Sorted(maps.Keys(state.Plugins)) {
		if !state.Plugins[id].Enabled {
			continue
		}
		if e, err := s.load(state.Plugins[id]); err != nil {
			warnings = append(warnings, fmt.Sprintf("the plugin %s is not loaded: %v", id, err))
		} else {
			enabled = append(enabled, e)
		}
	}
	return enabled, warnings
}

func (s Store) load(r *Record) (Enabled, error) {
	m, err := s.Manifest(r.Reviewed)
	if err != nil {
		return Enabled{}, err
	}
	e := Enabled{Manifest: m, Folder: s.PathOf(r.Reviewed), DataFolder: s.DataOf(r), Values: map[string]Value{}}
	for _, v := range m.Variables() {
		if value, ok := r.ValueOf(m, v); ok {
			e.Values[v.Name] = value
		}
	}
	return e, os.MkdirAll(e.DataFolder, 0o700)
}

// ValueOf returns a variable's value if this manifest may have it. It may have been given for another version.
func (r *Record) ValueOf(m *manifest.Manifest, v manifest.Variable) (Value, bool) {
	switch value := r.Values[v.Name]; value.Kind {
	case InKeyring, InKernel:
		return value, true
	case Plain:
		return value, !v.Secret
	case Bound:
		return value, m.Permissions.Has(manifest.CredentialsRead)
	}
	return Value{}, false
}
