package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

const maxFileSize = 1 << 20

// standing is how far a file's word goes.
type standing uint8

const (
	// untrusted is a user's file that a jail could have written, in a folder that nobody trusts. It only tightens.
	untrusted standing = iota
	// project is a trusted project's file. It decides about tool calls, and widens a wall only with approval.
	project
	// personal is a file that only the person can have written.
	personal
	shipped
)

// A source is a file of the policy, or a folder of them.
type source struct {
	path     string
	standing standing
	// top is where the file's relative agent_paths start.
	top string
	// isVibes says that keys which are not ours are ignored.
	isVibes bool
	isAgent bool
	// needsApproval marks the agents in a project's agent_paths. No wall guards such a folder
	// until that key applies, so one is loaded only if a person approved all that it says.
	needsApproval bool
	// isLinked says that a link leads to the file. If a jail or a project chose that link,
	// it may be any file of the host, so no message quotes it.
	isLinked bool
}

// read returns the bytes of a regular file, and never waits for one.
func (s *source) read() ([]byte, error) {
	data, err := sys.ReadFile(unix.AT_FDCWD, s.path, unix.RESOLVE_NO_SYMLINKS, maxFileSize)
	if s.isLinked = errors.Is(err, unix.ELOOP); s.isLinked {
		// Opening a device can have an effect.
		if info, err := os.Stat(s.path); err == nil && !info.Mode().IsRegular() {
			return nil, s.unreadable(sys.ErrNotRegular)
		}
		data, err = sys.ReadFile(unix.AT_FDCWD, s.path, 0, maxFileSize)
	}
	if err != nil {
		return nil, s.unreadable(err)
	}
	return data, nil
}

func (s *source) unreadable(err error) error {
	if errors.Is(err, sys.ErrTooLarge) {
		return fmt.Errorf("%s: a policy file may hold at most 1 MiB", s.path)
	}
	if link := s.brokenLink(); link != "" {
		return fmt.Errorf("cannot read the policy %s: the link %s cannot be followed (%w); fix or remove it", s.path, link, err)
	}
	return fmt.Errorf("cannot read the policy %s: %w; fix the file or its path", s.path, err)
}

// brokenLink returns the file, or a folder above it, if that is a link which leads nowhere.
func (s *source) brokenLink() string {
	var st unix.Stat_t
	for at := s.path; s.isLinked && at != filepath.Dir(at); at = filepath.Dir(at) {
		if unix.Lstat(at, &st) == nil {
			if unix.Stat(at, &st) != nil {
				return at
			}
			break
		}
	}
	return ""
}

// isAbsent tells a config that was never written from one that is broken, such
// as one behind a dangling link, whose deny rules must not be dropped silently. A
// folder of the user's that we may not search is another user's home.
func (s *source) isAbsent(err error) bool {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
		return s.brokenLink() == ""
	}
	var st unix.Stat_t
	return errors.Is(err, fs.ErrPermission) && s.standing == personal && unix.Lstat(s.path, &st) != nil
}

// message returns a remark as it may be shown.
func (s *source) message(r *remark) string {
	if s.isLinked && s.standing < personal {
		return r.origin + ": something is wrong here, and it is not quoted because a link leads to this file; fix it, or put a copy in the link's place"
	}
	return r.Error()
}
