// Package statefile changes the small files that hold a person's decisions.
package statefile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// MaxSize bounds a file before and after a change.
const MaxSize = 1 << 20

const lockPatience = 10 * time.Second

// Update replaces the file at path with what change makes of its bytes, which are nil if it is absent.
// An error from change is returned as it is, and equal bytes are not written.
//
// Updates of one file take turns, and a reader sees the old bytes or the new. A link stays
// a link, and the file keeps its mode and owner. A new file or folder is its owner's alone.
func Update(path string, change func(old []byte) ([]byte, error)) error {
	return UpdateUpTo(MaxSize, path, change)
}

// UpdateUpTo is Update with another bound, of whole MiB.
func UpdateUpTo(maxSize int, path string, change func(old []byte) ([]byte, error)) error {
	failed := func(err error) error { return fmt.Errorf("cannot update %s: %w", path, err) }
	target, err := resolve(path)
	if err != nil {
		return failed(err)
	}
	folder, err := lock(filepath.Dir(target))
	if err != nil {
		return failed(err)
	}
	defer folder.Close()

	old, err := sys.ReadFile(unix.AT_FDCWD, target, 0, maxSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return failed(err)
	}
	changed, err := change(bytes.Clone(old))
	switch {
	case err != nil || bytes.Equal(changed, old):
		return err
	case len(changed) > maxSize:
		return failed(fmt.Errorf("it would grow past %d MiB; remove entries that you no longer need", maxSize>>20))
	}
	if err := replace(target, changed); err != nil {
		return failed(err)
	}
	_ = folder.Sync() // the change is made, and some file systems cannot sync a folder
	return nil
}

// resolve returns the real path of the file, and makes the folder of an absent one.
func resolve(path string) (string, error) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return path, os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil || info.Mode()&fs.ModeSymlink == 0 {
		return path, err
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", fmt.Errorf("it is a link that leads nowhere (%w); fix or remove it", err)
	}
	return target, nil
}

// lock locks the folder, since each update gives the file a new inode and a lock file would be litter.
func lock(path string) (*os.File, error) {
	folder, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(lockPatience); ; time.Sleep(time.Millisecond) {
		err := unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		switch {
		case err == nil:
			return folder, nil
		case !errors.Is(err, unix.EWOULDBLOCK):
		case time.Now().Before(deadline):
			continue
		default:
			err = errors.New("another process keeps its folder locked; try again")
		}
		folder.Close()
		return nil, err
	}
}

func replace(target string, data []byte) error {
	draft, err := os.CreateTemp(filepath.Dir(target), "."+filepath.Base(target)+".*")
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err = errors.Join(err, inherit(draft, target), draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), target)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return nil
}

// inherit gives the draft the owner and mode of the file that it replaces.
func inherit(draft *os.File, target string) error {
	info, err := os.Stat(target)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if info.Mode().Perm()&0o222 == 0 {
		return errors.New("it is read-only; make it writable")
	}
	if st, ok := info.Sys().(*syscall.Stat_t); ok {
		// Only root can give a file away, and for anyone else our own name on it is right.
		_ = draft.Chown(int(st.Uid), int(st.Gid))
	}
	return draft.Chmod(info.Mode().Perm())
}
