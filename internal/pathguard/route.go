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

// Whole is the path as it read when the route came to the link.
func (l SymbolicLink) Whole() string { return path.Join(l.Path, l.Rest) }

// Route is how a path resolved at one moment. It is for planning and for
// messages, never for a check before a use.
type Route struct {
	Real  string
	Links []SymbolicLink
	IsDir bool
	Mode  uint32
	Owner int
}

// Aliases returns the path as it read at each link, and last as it resolved. Whoever can replace one of them decides where it leads.
func (r Route) Aliases() []string {
	aliases := make([]string, 0, len(r.Links)+1)
	for _, link := range r.Links {
		aliases = append(aliases, link.Whole())
	}
	return append(aliases, r.Real)
}

// Resolver follows paths, and remembers each name that it has looked up.
type Resolver struct {
	seen tree[lookup]
}

type lookup struct {
	path   string
	parent *tree[lookup]
	mode   uint32
	owner  uint32
	target string
	err    error
}

// NewResolver returns a resolver that remembers nothing yet.
func NewResolver() *Resolver {
	r := new(Resolver)
	r.seen.value = look("/", &r.seen)
	return r
}

func look(path string, parent *tree[lookup]) lookup {
	var st unix.Stat_t
	err := unix.Lstat(path, &st)
	found := lookup{path: path, parent: parent, mode: st.Mode, owner: st.Uid, err: err}
	if kindOf(st.Mode) == Symlink {
		found.target, found.err = sys.Readlink(unix.AT_FDCWD, path)
	}
	return found
}

func enter(folder *tree[lookup], name string) *tree[lookup] {
	if name == ".." {
		return folder.value.parent
	}
	entry := folder.add(name)
	if entry.value.path == "" {
		entry.value = look(strings.TrimSuffix(folder.value.path, "/")+"/"+name, folder)
	}
	return entry
}

// Follow resolves an absolute path. With an error, Real is the resolved part
// joined to the rest as written.
func (r *Resolver) Follow(absolute string) (route Route, err error) {
	at := &r.seen
	for rest := absolute; rest != ""; {
		var name string
		if name, rest, _ = strings.Cut(rest, "/"); name == "" || name == "." {
			continue
		}
		next := enter(at, name)
		found := &next.value
		switch kind := kindOf(found.mode); {
		case found.err != nil:
			err = found.err
		case kind == Symlink && len(route.Links) == maxLinks:
			err = unix.ELOOP
		case kind == Symlink:
			route.Links = append(route.Links, SymbolicLink{Path: found.path, Rest: rest})
			if path.IsAbs(found.target) {
				at = &r.seen
			}
			rest = strings.TrimSuffix(found.target+"/"+rest, "/")
			continue
		case kind != Dir && rest != "":
			err = unix.ENOTDIR
		}
		if at = next; err != nil {
			if route.Real = found.path; rest != "" {
				route.Real = path.Clean(found.path + "/" + rest)
			}
			return route, err
		}
	}
	found := &at.value
	route.Real, route.IsDir, route.Mode, route.Owner = found.path, kindOf(found.mode) == Dir, found.mode, int(found.owner)
	return route, found.err
}

// IsAbsent reports whether an error of Follow means that nothing is there.
func IsAbsent(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) }
