package plan

import (
	"bytes"
	"slices"

	"github.com/pelletier/go-toml/v2"
)

// withoutTables removes the named tables, at any depth, from a TOML document.
func withoutTables(document []byte, names []string) ([]byte, error) {
	if !slices.ContainsFunc(names, func(name string) bool { return bytes.Contains(document, []byte(name)) }) {
		return document, nil
	}
	var tables map[string]any // another program's settings, whose types are not ours to know
	if err := toml.Unmarshal(document, &tables); err != nil {
		return nil, err
	}
	dropTables(tables, names)
	return toml.Marshal(tables)
}

// dropTables keeps a text of one of the names, such as an alias: it sets no variable.
func dropTables(value any, names []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			dropTables(item, names)
		}
	case map[string]any:
		for name, inner := range value {
			if _, isText := inner.(string); !isText && slices.Contains(names, name) {
				delete(value, name)
			} else {
				dropTables(inner, names)
			}
		}
	}
}
