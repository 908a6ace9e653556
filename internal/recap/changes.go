package recap

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"supervisor/internal/audit"
	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
	"supervisor/internal/text"
)

// Change is what became of one file.
type Change struct {
	Path string `json:"path"`
	// Kind is "new", "changed" or "removed".
	Kind string `json:"kind"`
	// Review says why the host may run the file.
	Review string `json:"review,omitempty"`
	// bulk is the folder that a listing counts the file under, if any.
	bulk string
}

// Changes are the files that some sessions wrote, those to review first.
type Changes struct {
	Files []Change `json:"files"`
	// Gaps say why the list may lack files.
	Gaps []string `json:"gaps,omitempty"`
}

// FindChanges reads the sessions' lists from the log's folder, and looks at the files as they are now. It opens none.
func FindChanges(logFolder string, sessions []*audit.Session) (*Changes, error) {
	table, err := loadMarks()
	if err != nil {
		return nil, err
	}
	c, outcome := &Changes{Files: []Change{}}, outcomes{}
	var roots []string
	for _, s := range sessions {
		roots = append(roots, s.Roots...)
		touches, gap := touchesOf(logFolder, s)
		if outcome.add(touches); gap != "" {
			c.Gaps = append(c.Gaps, fmt.Sprintf("session %.8s: %s", s.ID, gap))
		}
	}
	slices.Sort(roots) // so the outermost comes first
	roots = slices.Compact(roots)
	outcome.spreadFolders()
	for name, o := range outcome {
		if change, ok := describe(name, o, rootOf(name, roots), table); ok {
			c.Files = append(c.Files, change)
		}
	}
	slices.SortFunc(c.Files, func(a, b Change) int {
		return cmp.Or(cmp.Compare(min(len(b.Review), 1), min(len(a.Review), 1)), cmp.Compare(a.Path, b.Path))
	})
	return c, nil
}

func touchesOf(logFolder string, s *audit.Session) (touches []pathguard.Touch, gap string) {
	switch {
	case !s.ListsTouches:
		return nil, "its release kept no list of changes"
	case s.Lost > 0:
		gap = "some of its records could not be written"
	}
	touches, whole, err := audit.ReadTouches(logFolder, s.ID)
	switch {
	case errors.Is(err, fs.ErrNotExist) && s.HasTouches:
		gap = "its list is no longer kept"
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		gap = err.Error()
	case !whole:
		gap = "its list ends early, at the size limit or in a crash"
	}
	return touches, gap
}

// An outcome is the first and the last deed on a path.
type outcome struct{ first, last pathguard.Deed }

type outcomes map[string]outcome

func (all outcomes) add(touches []pathguard.Touch) {
	for _, t := range touches {
		all[t.Path] = outcome{cmp.Or(all[t.Path].first, t.Deed), t.Deed}
	}
}

// spreadFolders gives each file in a folder that was moved an outcome of its own.
func (all outcomes) spreadFolders() {
	var folders []string
	for name, o := range all {
		if o.last == pathguard.MovedIn {
			folders = append(folders, name+"/")
		}
	}
	slices.Sort(folders)
	walked := "\x00"
	for _, folder := range folders {
		if strings.HasPrefix(folder, walked) {
			continue
		}
		walked = folder
		_ = filepath.WalkDir(filepath.Clean(folder), func(name string, entry fs.DirEntry, _ error) error { // it may be gone
			if entry != nil && !entry.IsDir() {
				all[name] = outcome{pathguard.Made, pathguard.Made}
			}
			return nil
		})
	}
}

func rootOf(name string, roots []string) string {
	if i := slices.IndexFunc(roots, func(root string) bool { return sys.Within(name, root) }); i >= 0 {
		return roots[i]
	}
	return ""
}

// describe reports false for a path at which nothing is left of the change.
func describe(name string, o outcome, root string, table marks) (Change, bool) {
	c := Change{Path: name, Kind: "changed"}
	why, bulk := table.find(name[len(root)+1:])
	if bulk != "" {
		c.bulk = root + "/" + bulk
	}
	isNew := o.first == pathguard.Made || o.first == pathguard.MovedIn
	if o.last == pathguard.Removed {
		c.Kind = "removed"
		return c, !isNew
	} else if isNew {
		c.Kind = "new"
	}
	info, err := os.Lstat(name)
	switch c.Review = why; {
	case err != nil:
		return c, errors.Is(err, fs.ErrPermission)
	case why != "" || bulk != "":
	case info.Mode().IsRegular() && info.Mode()&0o111 != 0:
		c.Review = "it is executable"
	case info.Mode()&fs.ModeSymlink != 0 && leadsOut(name, root):
		c.Review = "it is a link out of the workspace, which the host's programs would follow"
	}
	return c, err != nil || !info.IsDir()
}

func leadsOut(link, root string) bool {
	route, _ := pathguard.NewResolver().Follow(link) // where a dangling link ends counts too
	return !sys.Within(route.Real, root)
}

// A row of a listing is a file, or a folder whose files are counted.
type row struct{ kind, name, review string }

// rows names the files from folder, where they lie in it.
func (c *Changes) rows(folder string) (rows []row) {
	type group struct{ folder, review string }
	sizes := map[group]int{}
	for _, f := range c.Files {
		sizes[group{f.bulk, f.Review}]++
	}
	for _, f := range c.Files {
		g := group{f.bulk, f.Review}
		if f.bulk == "" {
			rows = append(rows, row{f.Kind, strings.TrimPrefix(f.Path, folder+"/"), f.Review})
		} else if sizes[g] > 0 {
			rows = append(rows, row{count(sizes[g], "file"), strings.TrimPrefix(f.bulk, folder+"/") + "/", f.Review})
			sizes[g] = 0
		}
	}
	return rows
}

// Text lists the changes for a terminal, with "!" before those to review.
func (c *Changes) Text(folder string) string {
	var out strings.Builder
	for _, r := range c.rows(folder) {
		if name := text.Safe(text.ShellWord(r.name)); r.review == "" {
			fmt.Fprintf(&out, "  %-11s %s\n", r.kind, name)
		} else {
			fmt.Fprintf(&out, "! %-11s %s  (%s)\n", r.kind, name, r.review)
		}
	}
	return out.String()
}
