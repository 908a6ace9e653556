// Package policies embeds the presets. They use the same schema as a user's
// config, which docs/configuration.md describes.
package policies

import "embed"

// Files holds one NAME.toml per preset, and the groups that presets extend.
//
//go:embed *.toml groups/*.toml
var Files embed.FS
