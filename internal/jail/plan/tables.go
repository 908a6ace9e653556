package plan

import (
	"bytes"
	"slices"

	"github.com/pelletier/go-toml/v2"
)

// withoutTables removes the named top-level tables from a TOML document.
func withoutTables(document []byte, names []string) ([]byte, error) {
	if !slices.ContainsFunc(names, func(name string) bool { return bytes.Contains(document, []byte(name)) }) {
		return document, nil
	}
	var tables map[string]any // another program's settings, whose types are not ours to know
	if err := toml.Unmarshal(document, &tables); err != nil {
		return nil, err
	}
	for _, name := range names {
		delete(tables, name)
	}
	return toml.Marshal(tables)
}
