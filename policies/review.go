package policies

import _ "embed" // for Executed

// Executed lists the files that "supervisor log --changes" marks.
//
//go:embed review/executed.toml
var Executed string
