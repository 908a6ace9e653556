package bundle

import (
	"errors"
	"os"
	"path/filepath"
)

// WriteTo makes a copy at a path where nothing is. It appears whole or not at all, and lasts a power cut.
//
// Precondition: no jail can write in the folder above.
func (b *Bundle) WriteTo(folder string) error {
	above := filepath.Dir(folder)
	if err := os.MkdirAll(above, 0o700); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(above, "draft-")
	if err != nil {
		return err
	}
	if err = b.fill(draft); err == nil {
		err = os.Rename(draft, folder)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(draft))
	}
	syncFolder(above)
	return nil
}

// fill ignores the umask: a jail that root starts in another user's workspace reads the copy as that user.
func (b *Bundle) fill(top string) error {
	folders := map[string]bool{}
	for _, f := range b.Files {
		at := filepath.Join(top, f.Path)
		if err := os.MkdirAll(filepath.Dir(at), 0o700); err != nil {
			return err
		}
		if err := f.writeTo(at); err != nil {
			return err
		}
		for at != top {
			at = filepath.Dir(at)
			folders[at] = true
		}
	}
	for folder := range folders {
		if err := os.Chmod(folder, 0o755); err != nil {
			return err
		}
		syncFolder(folder)
	}
	return nil
}

func (f File) writeTo(path string) error {
	mode := os.FileMode(0o444)
	if f.IsExecutable {
		mode = 0o555
	}
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = out.Write(f.Data)
	return errors.Join(err, out.Chmod(mode), out.Sync(), out.Close())
}

func syncFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_ = folder.Sync() // some file systems cannot sync a folder
		folder.Close()
	}
}
