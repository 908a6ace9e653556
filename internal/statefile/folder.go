package statefile

import (
	"errors"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// ErrNotOwn is the error for what another user owns.
var ErrNotOwn = errors.New("it belongs to another user")

// OpenFolder opens a folder of this user's.
func OpenFolder(name string) (int, error) {
	dir, err := sys.Open(unix.AT_FDCWD, name, unix.O_RDONLY|unix.O_DIRECTORY, 0, 0)
	if err != nil {
		return -1, err
	}
	var st unix.Stat_t
	if unix.Fstat(dir, &st) != nil || int(st.Uid) != os.Geteuid() {
		unix.Close(dir)
		return -1, ErrNotOwn
	}
	return dir, nil
}

// MakeFolder creates what is missing only inside this user's folders, so that root locks nobody out of their home.
func MakeFolder(name string) (int, error) {
	dir, err := OpenFolder(name)
	if !errors.Is(err, unix.ENOENT) || path.Dir(name) == name {
		return dir, err
	}
	parent, err := MakeFolder(path.Dir(name))
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	if err := unix.Mkdirat(parent, path.Base(name), 0o700); err != nil && !errors.Is(err, unix.EEXIST) {
		return -1, err
	}
	return OpenFolder(name)
}
