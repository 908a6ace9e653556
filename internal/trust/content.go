package trust

import (
	"strings"

	"golang.org/x/sys/unix"
)

//go:generate go run ./gen

// A trigger is an entry of policies/trust/triggers.toml: a name that makes a folder's trust matter. That of a folder ends in a slash.
type trigger struct {
	name string
	// isLoaded says that the supervisor reads it. The others are Vibe's to obey, since the answer is shared.
	isLoaded bool
}

// findContent returns the triggers in a folder, and those of them that would be loaded.
func findContent(folder string) (found, loaded []string) {
	group, hasGroup := "", false
	for _, t := range triggers {
		if first, _, _ := strings.Cut(t.name, "/"); first != group {
			group, hasGroup = first, exists(folder+"/"+first)
		}
		if hasGroup && (exists(folder+"/"+t.name) || (strings.HasSuffix(t.name, "/config.toml") && dangles(folder+"/"+group))) {
			if found = append(found, t.name); t.isLoaded {
				loaded = append(loaded, t.name)
			}
		}
	}
	return found, loaded
}

// exists counts a dangling link, so that a broken config is reported and not skipped.
func exists(path string) bool {
	var st unix.Stat_t
	return unix.Lstat(path, &st) == nil
}

// dangles reports whether a name that exists is a link to nothing. A folder of settings may be missing behind it.
func dangles(path string) bool {
	var st unix.Stat_t
	return unix.Stat(path, &st) != nil
}
