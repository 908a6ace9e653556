// Package plugin keeps the plugins of each project: what was imported, what a person
// reviewed and enabled, and the values that they entered.
package plugin

import "supervisor/internal/plugin/manifest"

// Enabled is a plugin that a person reviewed and switched on for a project.
type Enabled struct {
	Manifest *manifest.Manifest
	// Folder holds the reviewed bytes, and DataFolder what its servers keep. Both exist, and are real paths.
	Folder, DataFolder string
	// Values are those of the plain variables, by name.
	Values map[string]string
	// Keyring gives the account in the keyring, for each secret variable that was entered for this plugin.
	Keyring map[string]string
	// Bound gives the name of the user's own secret, for each variable that is bound to one. It is empty without credentials.read.
	Bound map[string]string
}

// Missing returns the variables that a server requires, and that have no value.
func (e Enabled) Missing(server manifest.Server) (names []string) {
	for _, v := range server.Environment {
		if _, isPlain := e.Values[v.Name]; v.Required && !isPlain && e.Keyring[v.Name] == "" && e.Bound[v.Name] == "" {
			names = append(names, v.Name)
		}
	}
	return names
}
