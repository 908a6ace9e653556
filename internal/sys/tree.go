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
// module cache is made of. It enters nothing that is mounted in the tree.
func RemoveTree(dir int, name string) {
	if errors.Is(unix.Unlinkat(dir, name, 0), unix.EISDIR) {
		removeFolder(dir, name, 0, make([]byte, listingSize))
	}
}

func removeFolder(dir int, name string, resolve uint64, buf []byte) {
	folder, err := openToEmpty(dir, name, resolve)
	if err != nil {
		return
	}
	defer unix.Close(folder)
	type entry struct {
		name  string
		isDir bool
	}
	var entries []entry
	_ = eachEntryOf(folder, buf, func(name string, kind uint8) bool { // what cannot be listed stays
		entries = append(entries, entry{strings.Clone(name), kind == unix.DT_DIR})
		return true
	})
	for _, each := range entries {
		if each.isDir || errors.Is(unix.Unlinkat(folder, each.name, 0), unix.EISDIR) {
			removeFolder(folder, each.name, unix.RESOLVE_NO_XDEV, buf)
		}
	}
	_ = unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
}

// openToEmpty opens a folder for listing, and gives its owner every right if one is missing.
func openToEmpty(dir int, name string, resolve uint64) (int, error) {
	const flags = unix.O_DIRECTORY | unix.O_NOFOLLOW
	folder, err := Open(dir, name, flags, 0, resolve)
	if err == nil && unix.Faccessat(folder, ".", unix.W_OK|unix.X_OK, 0) != nil {
		_ = unix.Fchmod(folder, 0o700) // another's can still go, if it is empty
	}
	if !errors.Is(err, unix.EACCES) {
		return folder, err
	}
	if folder, err = Open(dir, name, flags|unix.O_PATH, 0, resolve); err != nil || unix.Chmod(FDPath(folder), 0o700) != nil {
		return folder, err
	}
	defer unix.Close(folder)
	return Open(folder, ".", flags, 0, 0)
}
