package sys

import (
	"errors"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

// MakeAll makes a folder and those above it, for their owner alone.
func MakeAll(folder string) error {
	err := unix.Mkdir(folder, 0o700)
	if errors.Is(err, unix.ENOENT) && MakeAll(path.Dir(folder)) == nil {
		err = unix.Mkdir(folder, 0o700)
	}
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	return err
}

// Names lists a folder, or as much of it as can be listed.
func Names(dir int, folder string) (list []string) {
	_ = EachEntry(dir, folder, func(name string, _ uint8) bool {
		list = append(list, strings.Clone(name))
		return true
	})
	return list
}

// RemoveTree removes what it can. It works on handles, since a jail that still
// runs could swap a folder for a link, and it opens read-only folders, which Go's
// module cache is made of.
func RemoveTree(dir int, name string) {
	if errors.Is(unix.Unlinkat(dir, name, 0), unix.EISDIR) {
		removeFolder(dir, name)
	}
}

func removeFolder(dir int, name string) {
	folder, err := Open(dir, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0, 0)
	if err != nil {
		return
	}
	defer unix.Close(folder)
	if unix.Faccessat(folder, ".", unix.R_OK|unix.W_OK|unix.X_OK, 0) == nil || unix.Chmod(FDPath(folder), 0o700) == nil {
		for _, entry := range Names(folder, ".") {
			RemoveTree(folder, entry)
		}
	}
	_ = unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
}
