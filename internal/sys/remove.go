package sys

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

// RemoveTree removes what it can. It works on handles, since a jail that still
// runs could swap a folder for a link, and it opens read-only folders, which Go's
// module cache is made of.
func RemoveTree(dir int, name string) {
	if !errors.Is(unix.Unlinkat(dir, name, 0), unix.EISDIR) {
		return
	}
	folder, err := Open(dir, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0, 0)
	if err != nil {
		return
	}
	defer unix.Close(folder)
	var entries []string
	if unix.Chmod(FDPath(folder), 0o700) == nil {
		_ = EachEntry(folder, ".", func(entry string, _ uint8) bool { // what cannot be listed stays
			entries = append(entries, strings.Clone(entry))
			return true
		})
	}
	for _, entry := range entries {
		RemoveTree(folder, entry)
	}
	_ = unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
}
