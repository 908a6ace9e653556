// Package trust decides whose settings are loaded, and keeps a person's decisions on
// that: the trusted folders, which are shared with Vibe, and the approved contents.
package trust

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"

	"supervisor/internal/statefile"
	"supervisor/internal/sys"
)

// FoldersName is the name of the file in Vibe's home that lists the folders.
const FoldersName = "trusted_folders.toml"

// Entry is one listed folder.
type Entry struct {
	Folder  string `json:"folder"`
	Trusted bool   `json:"trusted"`
	Origin  string `json:"origin"` // "file:line"
}

// Folders are the entries of the file, in its order.
type Folders []Entry

// ReadFolders gives nothing for a file that was never written.
func ReadFolders(file string) (Folders, error) {
	data, err := readIfPresent(file)
	if err != nil || len(data) == 0 {
		return nil, err
	}
	doc, err := parseFolders(file, data)
	if err != nil {
		return nil, err
	}
	return doc.folders(), nil
}

// Decide returns the entry closest above a real path. Of two for one folder the trusted one
// wins, as in Vibe. With none it returns the zero Entry, which trusts nothing.
func (f Folders) Decide(folder string) (closest Entry) {
	for _, entry := range f {
		isCloser := len(entry.Folder) > len(closest.Folder) || (entry.Folder == closest.Folder && entry.Trusted && !closest.Trusted)
		if isCloser && sys.Within(folder, entry.Folder) {
			closest = entry
		}
	}
	return closest
}

// TrustedBeneath returns the trusted entries inside a folder, which a decision on that folder does not reach.
func (f Folders) TrustedBeneath(folder string) Folders {
	return slices.DeleteFunc(slices.Clone(f), func(entry Entry) bool {
		return !entry.Trusted || entry.Folder == folder || !sys.Within(entry.Folder, folder)
	})
}

// readIfPresent takes no broken file, such as a dangling link, for an absent one.
// A folder that we may not search is another user's home.
func readIfPresent(file string) ([]byte, error) {
	var st unix.Stat_t
	if file == "" {
		return nil, nil
	} else if err := unix.Lstat(file, &st); errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	data, err := sys.ReadFile(unix.AT_FDCWD, file, 0, statefile.MaxSize)
	if errors.Is(err, sys.ErrTooLarge) {
		return nil, fmt.Errorf("%s: the file may hold at most 1 MiB; remove entries that you no longer need", file)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w; mend or remove it", file, err)
	}
	return data, nil
}
