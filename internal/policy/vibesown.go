package policy

import "strings"

// vibesOwnTools starts the entry of disabled_tools with which "supervisor setup vibe" switches off
// Vibe's tools. Ours have the same names, and are there to take their place.
const vibesOwnTools = "re:(vibes_own_tools|"

func (p *parser) isForVibeAlone(k *key, entry string) bool {
	return p.isVibes && k.name == keyDisabledTools && strings.HasPrefix(entry, vibesOwnTools)
}
