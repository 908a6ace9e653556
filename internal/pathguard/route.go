package pathguard

import (
	"errors"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// SymbolicLink is a link on a route: its real path, and what was left to resolve after it.
type SymbolicLink struct {
	Path, Rest string
}

// Route is how a path resolved at one moment. It is for planning and for
// messages, never for a check before a use.
type Route struct {
	Real  string
	Links []SymbolicLink
	IsDir bool
	Mode  uint32
	Owner int
}

// Resolver follows paths, and remembers each name that it has looked up.
type Resolver struct {
	seen map[string]lookup
}

type lookup struct {
	mode   uint32
	owner  int
	target string
	err    error
}

// NewResolver returns a resolver that remembers nothing yet.
func NewResolver() *Resolver { return &Resolver{seen: map[string]lookup{}} }

func (r *Resolver) look(path string) lookup {
	found, ok := r.seen[path]
	if !ok {
		var st unix.Stat_t
		found.err = unix.Lstat(path, &st)
		found.mode, found.owner = st.Mode, int(st.Uid)
		if kindOf(st.Mode) == Symlink {
			found.target, found.err = sys.Readlink(unix.AT_FDCWD, path)
		}
		r.seen[path] = found
	}
	return found
}

// Follow resolves an absolute path. With an error, Real is the resolved part
// joined to the rest as written.
func (r *Resolver) Follow(absolute string) (Route, error) {
	route := Route{Real: "/"}
	for rest := absolute; rest != ""; {
		var name string
		if name, rest, _ = strings.Cut(rest, "/"); name == "" || name == "." {
			continue
		}
		next := path.Join(route.Real, name)
		found := r.look(next)
		switch kind := kindOf(found.mode); {
		case found.err == nil && kind == Symlink && len(route.Links) == maxLinks:
			found.err = unix.ELOOP
		case found.err == nil && kind == Symlink:
			route.Links = append(route.Links, SymbolicLink{Path: next, Rest: rest})
			if path.IsAbs(found.target) {
				route.Real = "/"
			}
			rest = strings.TrimSuffix(found.target+"/"+rest, "/")
			continue
		case found.err == nil && kind != Dir && rest != "":
			found.err = unix.ENOTDIR
		}
		if found.err != nil {
			route.Real = path.Join(next, rest)
			return route, found.err
		}
		route.Real = next
	}
	found := r.look(route.Real)
	route.IsDir, route.Mode, route.Owner = kindOf(found.mode) == Dir, found.mode, found.owner
	return route, found.err
}

// IsAbsent reports whether an error of Follow means that nothing is there.
func IsAbsent(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) }
