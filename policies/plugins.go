package policies

import _ "embed" // for PluginGit

// PluginGit lists what git inherits when it fetches a plugin.
//
//go:embed plugins/git.toml
var PluginGit string
