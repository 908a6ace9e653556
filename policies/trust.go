package policies

import _ "embed" // for Triggers

// Triggers lists the names that make a folder's trust matter. A start uses a generated copy.
//
//go:embed trust/triggers.toml
var Triggers string
