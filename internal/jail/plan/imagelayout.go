package plan

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
)

// A Source is a path of the host's that a container is given, for init to mount in its place.
type Source struct {
	Path     string
	Writable bool
}

// Sources returns what mounts need of the host, each path once.
func Sources(mounts []Mount) (sources []Source) {
	add := func(absolute string, writable bool) {
		if i := slices.IndexFunc(sources, func(s Source) bool { return s.Path == absolute }); i >= 0 {
			sources[i].Writable = sources[i].Writable || writable
		} else if path.IsAbs(absolute) {
			sources = append(sources, Source{absolute, writable})
		}
	}
	for _, m := range mounts {
		add(m.Source, m.Kind == Writable)
		add(m.Store, true)
	}
	return sources
}

// Restage points mounts at the places where a container has their sources.
func Restage(mounts []Mount, staged func(onHost string) string) {
	for i := range mounts {
		for _, source := range [...]*string{&mounts[i].Source, &mounts[i].Store} {
			if path.IsAbs(*source) {
				*source = staged(*source)
			}
		}
	}
}

// reserved are the paths that the supervisor fills while a jail runs. What an image had
// there would steer the helper that mounts, which has real capabilities.
var reserved = [...]string{ownFolder, pathguard.Withdrawn}

// imageLayout adds an image's files to a jail.
type imageLayout struct {
	*Jail
	tree  fs.FS
	taken []string // the paths at which the jail has something already
}

// LayOverImage shows all of an image, read-only, that the jail's own mounts, links and files leave
// free. A folder that holds one of those is shown entry by entry, so that a workspace can lie
// anywhere, and none of the image's links is ever on the way to it. empty is an empty folder.
func (j *Jail) LayOverImage(tree fs.FS, empty string) error {
	l := imageLayout{Jail: j, tree: tree, taken: slices.Clone(reserved[:])}
	for i, m := range j.Mounts {
		if l.taken = append(l.taken, m.Path); m.Source == InImage {
			if j.Mounts[i].Source = empty; l.isRealFolder(m.Path) {
				j.Mounts[i].Source = m.Path
			}
			if j.Mounts[i].Source != empty && l.mayHoldSetID(m.Path) {
				j.Mounts[i].Store = ""
			}
		}
	}
	for _, link := range j.Links {
		l.taken = append(l.taken, link.Path)
	}
	for _, file := range j.Files {
		l.taken = append(l.taken, file.Path)
	}
	err := l.showEntries("/")
	for i, folder := range j.Image.InHome {
		if err == nil && !isWithin(folder, j.Image.InHome[:i]) && l.isOnPrivateFolder(folder) && l.isRealFolder(folder) {
			err = l.show(folder, fs.ModeDir)
		}
	}
	slices.SortStableFunc(j.Mounts, func(a, b Mount) int { return strings.Compare(a.Path, b.Path) })
	return err
}

func inTree(absolute string) string { return path.Join(".", absolute) }

func (l *imageLayout) isRealFolder(absolute string) bool {
	if absolute == "/" {
		return true
	}
	info, err := fs.Lstat(l.tree, inTree(absolute))
	return err == nil && info.IsDir() && l.isRealFolder(path.Dir(absolute))
}

// mayHoldSetID is true for a folder with a setuid or setgid file, and for one too large to search at each start.
// Overlayfs would copy such a file to the host, with the image's owner and mode, at its first change.
func (l *imageLayout) mayHoldSetID(folder string) bool {
	const mostEntries = 4096
	seen := 0
	err := fs.WalkDir(l.tree, inTree(folder), func(_ string, entry fs.DirEntry, err error) error {
		if seen++; err != nil || seen > mostEntries {
			return fs.ErrInvalid
		}
		if info, err := entry.Info(); err != nil || (!entry.IsDir() && info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0) {
			return fs.ErrInvalid
		}
		return nil
	})
	return err != nil
}

// isOnPrivateFolder reports whether nothing but the home folder lies above a path in home.
func (l *imageLayout) isOnPrivateFolder(absolute string) bool {
	return !slices.ContainsFunc(l.taken, func(own string) bool { return sys.Within(absolute, own) && !sys.Within(l.Home, own) })
}

func (l *imageLayout) showEntries(folder string) error {
	entries, err := fs.ReadDir(l.tree, inTree(folder))
	for i := 0; i < len(entries) && err == nil; i++ {
		err = l.show(path.Join(folder, entries[i].Name()), entries[i].Type())
	}
	return err
}

func (l *imageLayout) show(absolute string, kind fs.FileMode) error {
	switch holdsOwn := slices.ContainsFunc(l.taken, func(own string) bool { return sys.Within(own, absolute) }); {
	case slices.Contains(l.taken, absolute), holdsOwn && !kind.IsDir():
	case holdsOwn:
		return l.showEntries(absolute)
	case kind == fs.ModeSymlink:
		target, err := fs.ReadLink(l.tree, inTree(absolute))
		l.Links = append(l.Links, Link{absolute, target})
		return err
	case kind.IsRegular(), kind.IsDir() && !l.isEmptyAtTop(absolute):
		l.Mounts = append(l.Mounts, Mount{Kind: ReadOnly, Path: absolute, Source: absolute})
		if !slices.ContainsFunc(l.Rules.Areas, func(a pathguard.Area) bool { return a.Zone == pathguard.System && sys.Within(absolute, a.Path) }) {
			l.Rules.Areas = append(l.Rules.Areas, pathguard.Area{Path: absolute, Zone: pathguard.ReadOnly, OfImage: true})
		}
	}
	return nil
}

// isEmptyAtTop picks folders such as /srv and /mnt. They stay outside, so that a grant can bring the host's.
func (l *imageLayout) isEmptyAtTop(folder string) bool {
	if path.Dir(folder) != "/" {
		return false
	}
	entries, err := fs.ReadDir(l.tree, inTree(folder))
	return err == nil && len(entries) == 0
}

// Accounts returns the files in /etc that a jail amends, each with a function from the image's content to the jail's.
func (i *Image) Accounts(hostname string) map[string]func(string) string {
	return map[string]func(string) string{
		// The first entry for a number counts.
		"passwd": func(old string) string { return i.Passwd + old },
		"group":  func(old string) string { return strings.TrimPrefix(strings.TrimSuffix(old, "\n")+"\n", "\n") + i.Group },
		"hosts":  func(old string) string { return "127.0.0.1 localhost " + hostname + "\n::1 localhost\n" + old },
	}
}
