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

	"golang.org/x/sys/unix"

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
	c, outcome := &Changes{Files: []Change{}}, newOutcomes()
	var roots []string
	for _, s := range withServers(sessions) {
		roots = append(roots, s.Roots...)
		touches, gap := touchesOf(logFolder, s)
		if outcome.add(touches); gap != "" {
			c.Gaps = append(c.Gaps, fmt.Sprintf("session %.8s: %s", s.ID, gap))
		}
	}
	slices.Sort(roots) // so the outermost comes first
	roots = slices.Compact(roots)
	c.Gaps = append(c.Gaps, outcome.spread(roots)...)
	for name, o := range outcome.byPath {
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
	case !s.Ended && errors.Is(unix.Kill(s.PID, 0), unix.ESRCH):
		gap = "it was killed, perhaps before it could list its last changes"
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

// rootOf is empty for a path that was granted later, and for a root that is one file.
func rootOf(name string, roots []string) string {
	if i := slices.IndexFunc(roots, func(root string) bool { return name != root && sys.Within(name, root) }); i >= 0 {
		return roots[i]
	}
	return ""
}

// describe reports false for a path at which nothing is left of the change. What is there now
// counts for more than the last deed: threads race, and a rename between two links of one file removes neither.
func describe(name string, o outcome, root string, table marks) (Change, bool) {
	c, isNew := Change{Path: name, Kind: "changed"}, o.first == pathguard.Made || o.first == pathguard.MovedIn
	relative := strings.TrimPrefix(name[len(root):], "/")
	why, bulk := table.find(relative)
	if bulk != "" {
		c.bulk = name[:len(name)-len(relative)] + bulk
	}
	info, err := os.Lstat(name)
	isFile := (err == nil && !info.IsDir()) || errors.Is(err, fs.ErrPermission)
	if !isFile {
		c.Kind = "removed"
		return c, o.last == pathguard.Removed && !isNew
	} else if isNew {
		c.Kind = "new"
	}
	switch c.Review = why; {
	case err != nil || why != "" || bulk != "":
	case info.Mode().IsRegular() && info.Mode()&0o111 != 0:
		c.Review = "it is executable"
	case info.Mode()&fs.ModeSymlink != 0:
		c.Review = reviewOfLink(name, cmp.Or(root, filepath.Dir(name)))
	}
	return c, true
}

func reviewOfLink(link, root string) string {
	route, _ := pathguard.NewResolver().Follow(link) // where a dangling link ends counts too
	switch {
	case !sys.Within(route.Real, root):
		return "it is a link out of the workspace, which the host's programs would follow"
	case route.IsDir:
		return "it is a link to a folder, whose files the host may run under this name"
	}
	return ""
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
