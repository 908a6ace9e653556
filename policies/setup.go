package policies

import "embed"

// Recipes holds setup/NAME.toml for each agent that "supervisor setup" knows. They are no presets.
//
//go:embed setup/*.toml
var Recipes embed.FS
