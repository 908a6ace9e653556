// Package filetools holds the logic of the read_file, write_file, edit, grep
// and glob tools.
//
// It runs in the jail's init, where a panic ends the jail and both arguments
// and files are hostile. So every size is bounded, every loop over a file or a
// tree watches its context, and nothing is mapped into memory: truncating a
// mapped file would kill the process. File content is reached only through an
// [FS], which applies the walls.
//
// Errors are sentences for a model: the cause, then what to do next. They wrap
// the refusal, errno or context error behind them.
package filetools

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Store atomically creates or replaces a regular file, making parents and keeping the
// mode. It neither changes nor keeps the slices, some of which may be empty.
type Store = func(content ...[]byte) error

// FS is the guarded file system. A refusal by a wall is an error with the
// method Refused() (rule string); other errors are [unix.Errno] values. Its
// methods are called concurrently.
type FS interface {
	// Open opens for reading. dir is a descriptor or unix.AT_FDCWD. flags may
	// add O_DIRECTORY, O_NOFOLLOW and O_NONBLOCK; O_CLOEXEC is implied. The
	// descriptor may be a filtered in-memory copy of the file.
	Open(dir int, untrusted string, flags int) (fd int, err error)
	// OpenEntry is the quick form for walks: name is one entry of the open
	// directory dir, whose real absolute path is dirPath. It never follows a
	// link or blocks, opens regular files only, and returns the size it saw.
	OpenEntry(dir int, dirPath, name string) (fd int, size int64, err error)
	// IsSecret reports whether the entry name of the directory at the real
	// absolute path dirPath is a secret file.
	IsSecret(dirPath, name string) bool
	// MayList reports whether a walk may enter the directory at a real absolute path.
	MayList(dirPath string) bool
	// PathOf gives the real absolute path of an open directory.
	PathOf(dir int) (string, error)
	// Target gives the real absolute path that a write to untrusted would
	// change, or the refusal. Links are followed; the path and its parents
	// need not exist.
	Target(untrusted string) (string, error)
	// Change calls apply, while it keeps other processes that use Change from the file at
	// a path from Target. It calls apply again if the file changed all the same.
	Change(path string, apply func(Store) error) error
}

// Limits that callers may quote in tool descriptions.
const (
	// MaxOutputBytes bounds the text of a result, counted after JSON escaping.
	MaxOutputBytes = 64_000
	// MaxFileBytes bounds what Write accepts and what Edit loads or produces.
	MaxFileBytes = 64 << 20
	// MaxImageBytes bounds an image that Read returns. In base64 it stays below the 10 MiB at which
	// common clients drop the connection.
	MaxImageBytes = 5 << 20
)

// Tools runs the file tools. It is safe for concurrent use.
type Tools struct {
	large *sync.Mutex
	fs    FS
	home  string
	locks *lockTable
}

// New returns tools that work through fs. A leading ~/ in a path means home.
func New(fs FS, home string) *Tools {
	return &Tools{fs: fs, home: home, large: new(sync.Mutex), locks: new(lockTable)}
}

// Through returns the same tools, with the same locks, on another view of the files.
func (t *Tools) Through(fs FS) *Tools {
	through := *t
	through.fs = fs
	return &through
}

// expand validates a path argument and replaces a leading tilde.
func (t *Tools) expand(untrusted string) (string, error) {
	switch {
	case untrusted == "":
		return "", errors.New("the path is empty; give one relative to the working directory, or an absolute one")
	case len(untrusted) >= unix.PathMax:
		return "", fmt.Errorf("the path has %d bytes and the limit is %d; give a shorter one", len(untrusted), unix.PathMax-1)
	case strings.IndexByte(untrusted, 0) >= 0:
		return "", errors.New("the path contains a NUL byte; remove it")
	case t.home != "" && (untrusted == "~" || strings.HasPrefix(untrusted, "~/")):
		return t.home + untrusted[1:], nil
	}
	return untrusted, nil
}

// join appends name to dir. It cleans nothing, since dropping "link/.." would
// name another file. An empty dir is the working directory.
func join(dir, name string) string {
	if dir == "" || dir[len(dir)-1] == '/' {
		return dir + name
	}
	return dir + "/" + name
}
