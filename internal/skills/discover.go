package skills

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
)

// maxEntries bounds the names that are read from one folder of skills, or beneath one skill.
const maxEntries = 2000

// candidate is a folder that may be a skill. Where links may lead is decided once,
// on real, and real is then only ever opened without following a link.
type candidate struct {
	path, real string
}

// locator resolves folders and judges where they lead.
type locator struct {
	resolver *pathguard.Resolver
	areas    []pathguard.Area
	rules    func() *pathguard.Rules // compiled only if a folder exists
}

func discover(folders []Folder, walls pathguard.Spec, w *warnings) (found []candidate) {
	l := locator{pathguard.NewResolver(), walls.Areas, sync.OnceValue(func() *pathguard.Rules {
		return pathguard.NewRules(pathguard.Spec{Anchors: walls.Anchors})
	})}
	for _, folder := range folders {
		top, err := l.locate(folder.Path, folder.Project)
		if pathguard.IsAbsent(err) && !isLink(folder.Path) {
			continue
		}
		var names []string
		if err == nil {
			names, err = subfolders(top)
		}
		if err != nil {
			w.skip(folder.Path, err)
		}
		for _, name := range names {
			c := candidate{path: path.Join(folder.Path, name)}
			c.real, err = l.locate(c.path, folder.Project)
			switch {
			case errors.Is(err, errNoFolder):
			case err != nil:
				w.skip(c.path, err)
			case !slices.ContainsFunc(found, func(other candidate) bool { return other.real == c.real }):
				found = append(found, c)
			}
		}
	}
	return found
}

func isLink(file string) bool {
	_, err := sys.Readlink(unix.AT_FDCWD, file)
	return err == nil
}

var errNoFolder = errors.New("it is not a folder")

// locate returns the real path of a folder, if its links lead where they may.
func (l locator) locate(folder, project string) (string, error) {
	route, err := l.resolver.Follow(folder)
	if err != nil {
		return "", fmt.Errorf("%s: %w", route.Real, err)
	}
	if !route.IsDir {
		return "", errNoFolder
	}
	if project != "" {
		if top, err := l.resolver.Follow(project); err != nil || !sys.Within(route.Real, top.Real) {
			return "", errors.New("it leads out of its project; copy it in, or link it from your own skills")
		}
	}
	// A link that the jail can write is not the user's choice, even on the way to the user's skills.
	for _, link := range route.Links {
		if project == "" && l.inWorkspace(link.Path) && !l.inWorkspace(route.Real) {
			return "", fmt.Errorf("the link %s leads out of the workspace, where the jail can change it; link to the skill directly", link.Path)
		}
	}
	if v := l.rules().Judge(pathguard.Read, route.Real, pathguard.File); v.Rule == pathguard.RuleHidden {
		return "", refused(v)
	}
	return route.Real, nil
}

func (l locator) inWorkspace(file string) bool {
	return slices.ContainsFunc(l.areas, func(a pathguard.Area) bool { return a.Zone == pathguard.Root && sys.Within(file, a.Path) })
}

// subfolders returns, sorted, the entries of a real path that may be skills.
func subfolders(folder string) (names []string, err error) {
	dir, err := sys.Pin(unix.AT_FDCWD, folder)
	if err != nil {
		return nil, err
	}
	defer unix.Close(dir)
	seen := 0
	err = sys.EachEntry(dir, ".", func(name string, kind uint8) bool {
		if name[0] != '.' && kind != unix.DT_REG {
			names = append(names, strings.Clone(name))
		}
		seen++
		return seen <= maxEntries
	})
	if seen > maxEntries {
		return nil, fmt.Errorf("it has more than %d entries; keep only skills there", maxEntries)
	}
	slices.Sort(names)
	return names, err
}
