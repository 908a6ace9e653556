package bundle

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/plugin/manifest"
	"supervisor/internal/sys"
)

// maxEntries is all that MaxFiles files can need, so it limits only empty folders.
const maxEntries = MaxFiles * (MaxLevels + 1)

// ErrChanging is the refusal of a package that was not the same at two readings.
var ErrChanging = errors.New("it changed while it was read; stop what writes there, and try again")

// Reader reads packages from the host's disk, where a jail may be writing.
type Reader struct {
	// CheckVariable goes to the manifest's Context.
	CheckVariable func(name string) error
	// Guard may refuse a file, by its absolute path, because a jail could not read it.
	Guard func(absolute string, data []byte) error
	// IsStored is for the store's copies. They are named by digest, and a backup may have linked their files.
	IsStored bool
}

// Read takes a folder, or a manifest of any name, which is then the whole package. No part of the path may be a link.
func (r Reader) Read(absolute string) (*Bundle, error) {
	files, context, err := r.readSteady(absolute)
	if err != nil {
		return nil, err
	}
	return verified(files, context)
}

// readSteady reads twice, since a change within one tick of the clock leaves no trace in the times.
func (r Reader) readSteady(absolute string) ([]File, manifest.Context, error) {
	first, second := walk{Reader: r, top: absolute}, walk{Reader: r, top: absolute}
	if err := first.all(); err != nil {
		return nil, manifest.Context{}, err
	}
	isSame := func(a, b File) bool { return a.Path == b.Path && bytes.Equal(a.Data, b.Data) }
	if second.all() != nil || !slices.Equal(first.stamps, second.stamps) || !slices.EqualFunc(first.files, second.files, isSame) {
		return nil, manifest.Context{}, ErrChanging
	}
	context := r.contextOf(first.files)
	if first.isFolder && !r.IsStored {
		context.Folder = path.Base(absolute)
	}
	return first.files, context, nil
}

// A stamp changes whenever an object does. No process can set its time back.
type stamp struct {
	device, inode uint64
	changed       unix.Timespec
}

type walk struct {
	Reader
	top      string
	isFolder bool
	budget   Budget
	entries  int
	files    []File
	stamps   []stamp
}

// pin opens nothing for reading, so a FIFO or a device has no effect, and a link is not followed.
func (w *walk) pin(dir int, name, shown string) (int, unix.Stat_t, error) {
	var st unix.Stat_t
	fd, err := sys.Open(dir, name, unix.O_PATH|unix.O_NOFOLLOW, 0, unix.RESOLVE_NO_SYMLINKS)
	if err == nil {
		if err = unix.Fstat(fd, &st); err != nil {
			unix.Close(fd)
		}
	}
	switch {
	case errors.Is(err, unix.ENOENT) && dir != unix.AT_FDCWD:
		return -1, st, ErrChanging
	case errors.Is(err, unix.ELOOP):
		return -1, st, LinkError("a folder above " + shown)
	case err != nil:
		return -1, st, unreadable(shown, err)
	}
	w.stamps = append(w.stamps, stamp{st.Dev, st.Ino, st.Ctim})
	return fd, st, nil
}

func unreadable(shown string, err error) error {
	return fmt.Errorf("cannot read %s: %w; check its path and permissions", shown, err)
}

func (w *walk) all() error {
	fd, st, err := w.pin(unix.AT_FDCWD, w.top, path.Base(w.top))
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if w.isFolder = st.Mode&unix.S_IFMT == unix.S_IFDIR; !w.isFolder {
		return w.file(fd, &st, manifest.FileName, w.top)
	}
	if err := unix.Fstatat(fd, manifest.FileName, &st, unix.AT_SYMLINK_NOFOLLOW); errors.Is(err, unix.ENOENT) {
		return errNoManifest
	}
	return w.folder(fd, "")
}

func (w *walk) folder(dir int, inside string) error {
	var names []string
	err := sys.EachEntry(dir, ".", func(name string, _ uint8) bool {
		if !IsIgnored(name) {
			names, w.entries = append(names, strings.Clone(name)), w.entries+1
		}
		return w.entries <= maxEntries
	})
	if err != nil {
		return unreadable(cmp.Or(inside, w.top), err)
	} else if w.entries > maxEntries {
		return fmt.Errorf("it has more than %d files, or many empty folders; remove some", MaxFiles)
	}
	slices.Sort(names)
	for _, name := range names {
		if err := w.entry(dir, name, path.Join(inside, name)); err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) entry(dir int, name, inside string) error {
	fd, st, err := w.pin(dir, name, inside)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if st.Mode&unix.S_IFMT != unix.S_IFDIR {
		return w.file(fd, &st, inside, w.top+"/"+inside)
	}
	if err := checkPath(inside, strings.Count(inside, "/")+1); err != nil {
		return err
	}
	return w.folder(fd, inside)
}

func (w *walk) file(pinned int, st *unix.Stat_t, inside, absolute string) error {
	shown := inside
	if !w.isFolder {
		shown = path.Base(absolute)
	}
	switch kind := st.Mode & unix.S_IFMT; {
	case kind == unix.S_IFLNK:
		return LinkError(shown)
	case kind != unix.S_IFREG:
		return fmt.Errorf("%s is not a regular file; remove it from the package", shown)
	case st.Nlink > 1 && !w.IsStored:
		return fmt.Errorf("%s has another hard link, which may be a secret file; if you know that it is none, replace it with a copy", shown)
	}
	if err := w.budget.Admit(inside, st.Size); err != nil {
		return err
	}
	data, err := sys.ReadFile(unix.AT_FDCWD, sys.FDPath(pinned), 0, int(st.Size))
	switch {
	case errors.Is(err, sys.ErrTooLarge) || (err == nil && int64(len(data)) != st.Size):
		return ErrChanging
	case err != nil:
		return unreadable(shown, err)
	case w.Guard != nil:
		if err := w.Guard(absolute, data); err != nil {
			return fmt.Errorf("%s %w", shown, err)
		}
	}
	w.files = append(w.files, File{inside, st.Mode&0o100 != 0, data})
	return nil
}
