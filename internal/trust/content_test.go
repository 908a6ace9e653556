package trust

import (
	"slices"
	"testing"
)

// Settings that are loaded without being marked so would escape the fingerprint, and a new order would void stored ones.
func TestTheLoadedTriggersAreThoseOfStoredApprovals(t *testing.T) {
	var loaded []string
	for _, each := range triggers {
		if each.isLoaded {
			loaded = append(loaded, each.name)
		}
	}
	want := []string{".supervisor/config.toml", ".supervisor/agents/", ".vibe/config.toml", ".vibe/agents/", ".vibe/skills/", ".agents/skills/"}
	if !slices.Equal(loaded, want) {
		t.Errorf("got %q", loaded)
	}
}
