package plan

import (
	"path"
	"slices"
)

// keepPnpmStore names pnpm's usual store, which is a package cache. Left to itself pnpm finds that it cannot link
// from there into the workspace, tries each folder above it, and makes a store among the project's files.
// The user's own lines come later, and so win.
func (s *survey) keepPnpmStore() {
	settings := s.homeFile(".config/pnpm/rc")
	settings.Content = slices.Concat([]byte("store-dir=~/.local/share/pnpm/store\n"), settings.Content)
}

// homeFile returns the jail's copy of a file in home, which is empty if the host has none.
func (s *survey) homeFile(name string) *File {
	name = path.Join(s.home, name)
	i := slices.IndexFunc(s.files, func(f File) bool { return f.Path == name })
	if i < 0 {
		i, s.files = len(s.files), append(s.files, File{Path: name})
	}
	return &s.files[i]
}
