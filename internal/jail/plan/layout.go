package plan

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
)

// precedence settles two grants of one path. What the user named for work comes
// first; a folder on PATH must not open the host's /tmp or home.
var precedence = [...]int{
	pathguard.Proc: 0, pathguard.Device: 0, pathguard.Root: 1, pathguard.Private: 2, pathguard.Cache: 3,
	pathguard.System: 4, pathguard.ReadOnly: 5,
}

type layout struct {
	Jail
	areas map[string]pathguard.Zone
}

// layOut decides the mounts and the areas. It touches no file, and the order of
// the grants does not matter.
func layOut(found findings) Jail {
	l := layout{areas: map[string]pathguard.Zone{}}
	l.Rules = pathguard.Spec{Anchors: found.anchors, Tops: found.tops, FoldsCase: found.foldsCase}

	// Links are placed among the host's own folders. Caches and files then follow them.
	grants := slices.Clone(found.grants)
	l.place(slices.DeleteFunc(slices.Clone(grants), func(g grant) bool { return g.Zone == pathguard.Cache }))
	l.addLinks(found.aliases)
	l.addLinks(found.standIns)
	for i := range grants {
		if grants[i].Zone == pathguard.Cache {
			cache := l.through(grants[i].Path)
			grants[i].Path = cache
			grants[i].holdsMount = slices.ContainsFunc(found.grants, func(g grant) bool { return g.Path != cache && sys.Within(g.Path, cache) })
		}
	}
	l.place(grants)
	l.Links = slices.DeleteFunc(l.Links, func(link Link) bool { return !l.isMadeUp(link.Path) })

	l.closeFoldersAbove(found.tops)
	for _, tree := range found.otherTrees {
		if above, zone := l.areaOf(tree); zone == pathguard.Private && above != tree {
			l.addArea(pathguard.Area{Path: tree, Zone: pathguard.Outside})
		}
	}
	for _, folder := range found.masks {
		if _, zone := l.areaOf(folder); zone == pathguard.System || zone == pathguard.ReadOnly {
			l.Mounts = append(l.Mounts, Mount{Kind: Mask, Path: folder})
		}
	}
	for _, file := range found.files {
		file.Path = l.through(file.Path)
		if l.isMadeUp(file.Path) && !slices.ContainsFunc(l.Files, func(f File) bool { return f.Path == file.Path }) {
			if _, zone := l.areaOf(file.Path); zone == pathguard.Outside {
				l.addArea(pathguard.Area{Path: file.Path, Zone: pathguard.ReadOnly})
			}
			l.Files = append(l.Files, file)
		}
	}
	l.Mounts = withoutMasked(l.Mounts)
	return l.Jail
}

// areaOf returns the deepest area so far that holds a path.
func (l *layout) areaOf(absolute string) (string, pathguard.Zone) {
	for ; absolute != "/"; absolute = path.Dir(absolute) {
		if zone, ok := l.areas[absolute]; ok {
			return absolute, zone
		}
	}
	return "/", pathguard.Outside
}

// isMadeUp reports whether a path lies in a folder that the jail does not get from the host.
func (l *layout) isMadeUp(absolute string) bool {
	_, zone := l.areaOf(absolute)
	return zone == pathguard.Outside || zone == pathguard.Private
}

func (l *layout) addArea(area pathguard.Area) {
	l.areas[area.Path] = area.Zone
	l.Rules.Areas = append(l.Rules.Areas, area)
}

func (l *layout) place(grants []grant) {
	l.Mounts, l.Rules.Areas = nil, nil
	clear(l.areas)
	slices.SortFunc(grants, func(a, b grant) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), precedence[a.Zone]-precedence[b.Zone],
			strings.Compare(b.source, a.source), strings.Compare(a.Origin, b.Origin), int(b.mode)-int(a.mode))
	})
	for _, g := range grants {
		above, zone := l.areaOf(g.Path)
		fromHost := zone == pathguard.Root || zone == pathguard.System || zone == pathguard.ReadOnly
		readable := g.Zone == pathguard.System || g.Zone == pathguard.ReadOnly
		switch {
		case above == g.Path:
		case zone == pathguard.Root && g.Zone != pathguard.Private:
		case fromHost && (readable || g.absent):
		default:
			l.addArea(g.Area)
			l.Mounts = append(l.Mounts, mountOf(g, zone))
		}
	}
}

// mountOf says how to show a grant that lies in a folder of the given zone.
func mountOf(g grant, in pathguard.Zone) Mount {
	switch g.Zone {
	case pathguard.Root:
		return Mount{Kind: Writable, Path: g.Path, Source: g.Path}
	case pathguard.Private:
		if in == pathguard.Outside || in == pathguard.Private || in == pathguard.Device {
			return Mount{Kind: Folder, Path: g.Path, Mode: g.mode}
		}
		return Mount{Kind: Memory, Path: g.Path, Mode: g.mode}
	case pathguard.Cache:
		if g.source == "" && in == pathguard.Private && !g.holdsMount {
			return Mount{Kind: CacheLink, Path: g.Path, Source: cacheName(g.Path)}
		}
		return Mount{Kind: Cache, Path: g.Path, Source: g.source}
	case pathguard.Device:
		return Mount{Kind: Devices, Path: g.Path}
	case pathguard.Proc:
		return Mount{Kind: Proc, Path: g.Path}
	}
	return Mount{Kind: ReadOnly, Path: g.Path, Source: g.Path}
}

// addLinks stands in for the host's links that the jail cannot see. Each goes
// straight from the whole path to its end: a linked ~/.cache stays a private folder.
func (l *layout) addLinks(aliases []alias) {
	aliases = slices.SortedFunc(slices.Values(aliases), func(a, b alias) int { return strings.Compare(a.Path, b.Path) })
	for _, a := range aliases {
		inTheWay := slices.ContainsFunc(l.Mounts, func(m Mount) bool { return sys.Within(m.Path, a.Path) }) ||
			slices.ContainsFunc(l.Links, func(link Link) bool { return sys.Within(link.Path, a.Path) })
		if l.isMadeUp(a.via) && l.through(a.Path) == a.Path && !inTheWay {
			l.Links = append(l.Links, a.Link)
		}
	}
}

// through returns where a path leads by way of the jail's own links.
func (l *layout) through(absolute string) string {
	for _, link := range l.Links {
		if sys.Within(absolute, link.Path) {
			return link.Target + absolute[len(link.Path):]
		}
	}
	return absolute
}

// closeFoldersAbove closes the stand-ins for the folders between a private folder
// and a root in it. What "git worktree add ../next" wrote there would vanish with
// the jail. Programs keep their state in home's dot folders, so those stay open.
func (l *layout) closeFoldersAbove(tops []string) {
	for _, top := range tops {
		private, zone := l.areaOf(path.Dir(top))
		if zone != pathguard.Private || private == path.Dir(top) {
			continue
		}
		name, _, _ := strings.Cut(top[len(private)+1:], "/")
		folder := path.Join(private, name)
		inUse := slices.ContainsFunc(l.Mounts, func(m Mount) bool {
			return (m.Kind == Cache || m.Kind == CacheLink) && sys.Within(m.Path, folder) && l.nearestPrivate(m.Path) == private
		})
		if name[0] != '.' && !inUse {
			l.addArea(pathguard.Area{Path: folder, Zone: pathguard.Outside})
		}
	}
}

func (l *layout) nearestPrivate(absolute string) string {
	above, _ := l.areaOf(path.Dir(absolute))
	return above
}

// withoutMasked drops each mask that repeats another or lies beneath one.
func withoutMasked(mounts []Mount) []Mount {
	slices.SortStableFunc(mounts, func(a, b Mount) int { return strings.Compare(a.Path, b.Path) })
	var masks []string
	return slices.DeleteFunc(mounts, func(m Mount) bool {
		masked := slices.ContainsFunc(masks, func(mask string) bool { return sys.Within(m.Path, mask) })
		if m.Kind == Mask {
			masks = append(masks, m.Path)
		}
		return masked
	})
}
