package harness

// BuildFolder is one that every user may read, and that lasts until the package's tests have ended.
func BuildFolder() string { return buildFolder }
