package audit

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// Folder is the usual path of the log's folder in home.
const Folder = ".local/state/supervisor"

// Records go to currentName. A full file is renamed once, to the next archive
// number, and never changes again.
const (
	currentName   = "audit.jsonl"
	archivePrefix = "audit-"
	archiveSuffix = ".jsonl"

	folderMode = 0o700
	fileMode   = 0o600
)

func archiveName(number uint64) string {
	return fmt.Sprintf("%s%06d%s", archivePrefix, number, archiveSuffix)
}

// listArchives returns the numbers of the archives, the oldest first.
func listArchives(dir int) (numbers []uint64, err error) {
	err = sys.EachEntry(dir, ".", func(name string, _ uint8) bool {
		digits := strings.TrimSuffix(strings.TrimPrefix(name, archivePrefix), archiveSuffix)
		if n, err := strconv.ParseUint(digits, 10, 63); err == nil && n > 0 && name == archiveName(n) {
			numbers = append(numbers, n)
		}
		return true
	})
	slices.Sort(numbers)
	return numbers, err
}

func openFolder(dir int, name string) (int, error) {
	return sys.Open(dir, name, unix.O_RDONLY|unix.O_DIRECTORY, 0, 0)
}

// makeFolder opens a folder of this user's, and creates what is missing of it.
// Root with another user's HOME would otherwise leave folders there that lock
// that user out, and a log that the user could replace.
func makeFolder(folder string) (dir int, st unix.Stat_t, err error) {
	dir, err = openFolder(unix.AT_FDCWD, folder)
	if errors.Is(err, unix.ENOENT) && path.Dir(folder) != folder {
		var parent int
		if parent, _, err = makeFolder(path.Dir(folder)); err != nil {
			return -1, st, err
		}
		defer unix.Close(parent)
		if err = unix.Mkdirat(parent, path.Base(folder), folderMode); err == nil || errors.Is(err, unix.EEXIST) {
			dir, err = openFolder(parent, path.Base(folder))
		}
	}
	if err != nil {
		return -1, st, fmt.Errorf("%s: %w", folder, err)
	}
	if err = unix.Fstat(dir, &st); err == nil {
		err = checkOwner(&st)
	}
	if err != nil {
		unix.Close(dir)
		return -1, st, fmt.Errorf("%s: %w", folder, err)
	}
	return dir, st, nil
}

func checkOwner(st *unix.Stat_t) error {
	if int(st.Uid) != os.Geteuid() {
		return fmt.Errorf("it belongs to another user (uid %d); set HOME or XDG_STATE_HOME to a folder of your own", st.Uid)
	}
	return nil
}

// keepPrivate takes away any access of the group and of others.
func keepPrivate(fd int, st *unix.Stat_t, mode uint32) error {
	if st.Mode&0o077 == 0 {
		return nil
	}
	return unix.Fchmod(fd, mode)
}

var errLink = errors.New("it is a symbolic link; move it away")

// openFile opens a regular file. It follows no link, and no FIFO blocks it.
func openFile(dir int, name string, flags int) (fd int, st unix.Stat_t, err error) {
	var mode uint32
	if flags&unix.O_CREAT != 0 {
		mode = fileMode
	}
	fd, err = sys.Open(dir, name, flags|unix.O_NONBLOCK, mode, unix.RESOLVE_NO_SYMLINKS)
	if errors.Is(err, unix.ELOOP) {
		err = errLink
	}
	if err != nil {
		return -1, st, fmt.Errorf("%s: %w", name, err)
	}
	if err = unix.Fstat(fd, &st); err == nil && st.Mode&unix.S_IFMT != unix.S_IFREG {
		err = sys.ErrNotRegular
	}
	if err != nil {
		unix.Close(fd)
		return -1, st, fmt.Errorf("%s: %w", name, err)
	}
	return fd, st, nil
}

// fileID tells files apart for as long as one of them is open.
type fileID struct{ device, inode uint64 }

func idOf(st *unix.Stat_t) fileID { return fileID{st.Dev, st.Ino} }

// statCurrent describes the file that has currentName now. Both results are zero if none has.
func statCurrent(dir int) (id fileID, size int64, err error) {
	var st unix.Stat_t
	if err = unix.Fstatat(dir, currentName, &st, unix.AT_SYMLINK_NOFOLLOW); errors.Is(err, unix.ENOENT) {
		return fileID{}, 0, nil
	}
	return idOf(&st), st.Size, err
}
