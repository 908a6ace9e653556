package recap

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"

	"supervisor/internal/pathguard"
)

// An outcome is the first and the last deed on a path.
type outcome struct{ first, last pathguard.Deed }

type outcomes struct {
	byPath map[string]outcome
	// aliased has the InodeName of each file that was changed through one of several names.
	aliased map[string]bool
	// moved are the names that a folder was given at any time. Two threads' renames can be listed in either order.
	moved []string
}

func newOutcomes() *outcomes {
	return &outcomes{byPath: map[string]outcome{}, aliased: map[string]bool{}}
}

func (all *outcomes) add(touches []pathguard.Touch) {
	for _, t := range touches {
		if t.Deed == pathguard.MovedIn {
			all.moved = append(all.moved, t.Path)
		}
		if t.Deed == pathguard.AlteredAlias {
			all.aliased[t.Path] = true
		} else {
			all.byPath[t.Path] = outcome{cmp.Or(all.byPath[t.Path].first, t.Deed), t.Deed}
		}
	}
}

// spread gives an outcome to the files that no deed names: those in a folder that was moved, and
// the other hard links of a changed file. It returns why some may be missing.
func (all *outcomes) spread(roots []string) (gaps []string) {
	walk := func(tops []string, visit func(name string, entry fs.DirEntry)) {
		for _, top := range outermost(tops) {
			_ = filepath.WalkDir(top, func(name string, entry fs.DirEntry, err error) error { // this returns no error
				if err == nil && !entry.IsDir() {
					visit(name, entry)
				} else if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
					gaps = append(gaps, err.Error())
				}
				return nil
			})
		}
	}
	walk(all.moved, func(name string, _ fs.DirEntry) { all.byPath[name] = outcome{pathguard.Made, pathguard.Made} })
	if len(all.aliased) > 0 {
		walk(roots, func(name string, entry fs.DirEntry) {
			if info, err := entry.Info(); err == nil {
				if st, ok := info.Sys().(*syscall.Stat_t); ok && all.aliased[pathguard.InodeName(st.Dev, st.Ino)] {
					all.add([]pathguard.Touch{{Deed: pathguard.Altered, Path: name}})
				}
			}
		})
	}
	return distinct(gaps)
}
