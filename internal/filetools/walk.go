package filetools

import (
	"context"
	"path"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// maxDepth bounds the descriptors and the stack of a walk. A deeper directory
// counts as unreadable.
const maxDepth = 128

// directory is open for as long as the walk or a visitor holds it.
type directory struct {
	fd      int
	path    string // real and absolute
	shown   string // as the caller spelled it; "" is the working directory
	holders atomic.Int32
}

func (d *directory) hold() { d.holders.Add(1) }

func (d *directory) release() {
	if d.holders.Add(-1) == 0 {
		unix.Close(d.fd)
	}
}

// visitor receives the entries of a walk. It stops the walk by cancelling the
// context.
type visitor interface {
	// visit takes an entry of dir and the names that lead to it from the root,
	// which last only for the call. It reports whether a directory should be
	// entered; an ignored one never is.
	visit(dir *directory, e entry, names []string, ignored bool) bool
	// unreadable notes a directory or an ignore file that could not be read.
	unreadable()
}

// walker visits a tree in the byte order of its paths. It follows no link and
// passes over everything named .git.
type walker struct {
	ctx        context.Context
	fs         FS
	visitor    visitor
	useIgnores bool

	names     []string // from the top of the ignore rules to the current entry
	rootDepth int      // how many of them lead to the root
}

// walk visits what lies below root, which the caller spelled as shown. The
// root is entered even if it is ignored. walk takes over root's descriptor.
func (w *walker) walk(root file, shown string) error {
	dir := &directory{fd: root.fd, shown: shownRoot(shown)}
	dir.hold()
	defer dir.release()
	var err error
	if dir.path, err = w.fs.PathOf(root.fd); err != nil {
		return err
	}
	dir.path = path.Clean(dir.path)
	var rules ignores
	if w.useIgnores {
		rules = w.inheritedRules(dir.path)
	}
	w.rootDepth = len(w.names)
	return w.walkDirectory(dir, rules)
}

func (w *walker) walkDirectory(dir *directory, rules ignores) error {
	entries, err := readEntries(w.ctx, dir.fd)
	if err != nil {
		return err
	}
	if w.useIgnores {
		rules = w.withRulesOf(rules, dir.path, func(name string) uint8 { return kindAmong(entries, name) })
	}
	depth := len(w.names)
	for _, e := range entries {
		if w.ctx.Err() != nil {
			break
		}
		if e.name == gitDir {
			continue
		}
		w.names = append(w.names[:depth], e.name)
		isDir := e.kind == unix.DT_DIR
		ignored := rules.hides(w.names, isDir)
		if w.visitor.visit(dir, e, w.names[w.rootDepth:], ignored) && isDir && !ignored {
			if err := w.enter(dir, e.name, rules); err != nil && w.ctx.Err() == nil {
				w.visitor.unreadable()
			}
		}
	}
	return nil
}

func (w *walker) enter(parent *directory, name string, rules ignores) error {
	if len(w.names)-w.rootDepth > maxDepth {
		return unix.ELOOP
	}
	path := join(parent.path, name)
	if !w.fs.MayList(path) {
		return unix.EACCES
	}
	// O_NOFOLLOW holds even if a link has taken the name since it was listed.
	fd, err := unix.Openat(parent.fd, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	dir := &directory{fd: fd, path: path, shown: join(parent.shown, name)}
	dir.hold()
	defer dir.release()
	return w.walkDirectory(dir, rules)
}

// shownRoot drops a leading "./", which would only lengthen every row.
func shownRoot(spelled string) string {
	if spelled == "." || strings.HasPrefix(spelled, "./") {
		return strings.TrimLeft(spelled[1:], "/")
	}
	return spelled
}
