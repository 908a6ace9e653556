package plan

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
)

// Identity is the user that the jail runs as.
type Identity struct{ UID, GID int }

// Workspace is the roots that the command line names.
type Workspace struct {
	Identity Identity
	// Backend is the one that Compile plans for.
	Backend Backend
	// Ground is set once a container's image is known.
	Ground  Ground
	roots   []root // the working directory first
	history *history
}

type root struct {
	pathguard.Route
	origin string
}

// Dir returns the real path of the working directory.
func (w *Workspace) Dir() string { return w.roots[0].Real }

// Roots returns the real paths of the working directory and of each added folder.
func (w *Workspace) Roots() []string {
	paths := make([]string, len(w.roots))
	for i, r := range w.roots {
		paths[i] = r.Real
	}
	return paths
}

// FindWorkspace resolves --workdir, which may be empty, and each --add-dir.
func FindWorkspace(host *Host, workdir string, addDirs []string) (*Workspace, error) {
	w := &Workspace{Identity: Identity{host.UID, host.GID}}
	origin := "--workdir"
	if workdir == "" {
		workdir, origin = ".", "the working directory"
	}
	named := slices.Concat([]string{workdir}, addDirs)
	for _, dir := range named {
		route, err := findFolder(host, dir)
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", origin, dir, err)
		}
		w.roots = append(w.roots, root{Route: route, origin: origin})
		origin = "--add-dir"
	}
	// Root's files in another user's workspace would lock that user out.
	var st unix.Stat_t
	if host.UID == 0 && unix.Stat(w.Dir(), &st) == nil && st.Uid != 0 {
		w.Identity = Identity{int(st.Uid), int(st.Gid)}
		if user, ok := host.account(int(st.Uid)); ok {
			w.Identity.GID = user.gid
		} else if st.Gid == 0 {
			w.Identity.GID = int(st.Uid)
		}
	}
	w.history = newHistory(host, w.Dir(), w.Identity)
	for i, r := range w.roots {
		for _, link := range r.Links {
			if around, ok := w.writableAround(link.Path); ok && !sys.Within(r.Real, around) && !w.holdsBesides(r.Real, i) {
				return nil, fmt.Errorf("%s %s: it leads through the link %s, which a jailed process could have made; "+
					"if you mean %s, pass that path", r.origin, named[i], link.Path, r.Real)
			}
		}
	}
	return w, nil
}

func findFolder(host *Host, dir string) (pathguard.Route, error) {
	if dir == "" {
		return pathguard.Route{}, errors.New("the path is empty; name a folder")
	}
	if !path.IsAbs(dir) {
		current, err := unix.Getwd()
		if err != nil {
			return pathguard.Route{}, fmt.Errorf("cannot find the current folder: %w; change to one that exists", err)
		}
		dir = current + "/" + dir
	}
	route, err := host.follow(dir)
	if err == nil && route.IsDir {
		err = unix.Access(route.Real, unix.R_OK|unix.X_OK)
	}
	switch {
	case pathguard.IsAbsent(err):
		return route, errors.New("no such folder; create it or correct the path")
	case errors.Is(err, unix.ELOOP):
		return route, errors.New("its symbolic links form a loop; mend them or pass the real path")
	case errors.Is(err, unix.EACCES):
		return route, errors.New("you may not read it; change its permissions or leave it out")
	case err != nil:
		return route, fmt.Errorf("%w; correct the path", err)
	case !route.IsDir:
		return route, errors.New("it is not a folder; pass the folder that holds it")
	}
	return route, nil
}

func (w *Workspace) holds(resolved string) bool { return w.holdsBesides(resolved, -1) }

func (w *Workspace) holdsBesides(resolved string, skip int) bool {
	for i, r := range w.roots {
		if i != skip && sys.Within(resolved, r.Real) {
			return true
		}
	}
	return false
}

// writableAround returns a root, of this jail or of an earlier one, that holds a path.
func (w *Workspace) writableAround(resolved string) (string, bool) {
	for _, r := range w.roots {
		if sys.Within(resolved, r.Real) {
			return r.Real, true
		}
	}
	return w.history.rootAround(resolved)
}

// linkInside returns a link on the route that a jail could have made. It can point
// such a link anywhere, so the link must never decide what a later jail gets.
func (w *Workspace) linkInside(route pathguard.Route) (string, bool) {
	for _, link := range route.Links {
		if around, ok := w.writableAround(link.Path); ok && (w.holds(link.Path) || !sys.Within(route.Real, around)) {
			return link.Path, true
		}
	}
	return "", false
}

// Reaches reports whether a jail in this workspace could decide what is at the path.
func (w *Workspace) Reaches(host *Host, absolute string) bool {
	route, _ := host.follow(absolute) // the part that resolves is enough
	_, linked := w.linkInside(route)
	return linked || w.holds(route.Real)
}
