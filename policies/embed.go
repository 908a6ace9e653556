// Package policies embeds the presets. They use the same schema as a user's
// config, which docs/configuration.md describes.
package policies

import "embed"

// Files holds one NAME.toml per preset, the groups that presets extend, and the built-in agents.
//
//go:embed *.toml groups/*.toml agents/*.toml
var Files embed.FS
