package plan

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/sys"
)

// Without namespaces, what a jail would have of its own at a path lies at that path beneath a
// private folder, and variables lead programs there:
//
//	/tmp/supervisor-UID/ID/home/NAME    HOME, with links to what the jail has of the real one
//	/tmp/supervisor-UID/ID/tmp          TMPDIR
//	/tmp/supervisor-UID/ID/run          XDG_RUNTIME_DIR, and the supervisor's own files
const ownTemporary = "/tmp"

// A move takes a layout to the private folder.
type move struct {
	*survey
	folder string
	from   layout
	to     Jail
	// mirrored are the folders that variables name, and that programs now find in the private folder.
	mirrored []string
	moved    []string // those variables
}

// moveToFolder turns the layout for namespaces into one that needs none.
func (p *Plan) moveToFolder(s *survey) error {
	folder, err := s.privateFolder()
	if err != nil {
		return err
	}
	m := move{survey: s, folder: folder, from: layout{Jail: p.Jail, areas: map[string]pathguard.Zone{}}, to: p.Jail, mirrored: []string{s.home}}
	for _, area := range p.Rules.Areas {
		m.from.areas[area.Path] = area.Zone
	}
	m.to.Mounts, m.to.Links, m.to.Files, m.to.Rules.Areas = nil, nil, nil, nil
	m.to.Rules.Folder, m.to.Rules.Home, m.to.CacheStore = folder, s.home, m.cacheStore(p.workspace.history)
	m.to.Home, m.to.Workdir = folder+s.home, m.place(p.Workdir)
	m.moveVariables()
	m.moveAreas()
	for _, file := range p.Files {
		m.to.Rules.Copies = append(m.to.Rules.Copies, file.Path)
		m.to.Files = append(m.to.Files, File{Path: folder + file.Path, Content: m.withRealPaths(file.Content)})
	}
	m.moveMounts()
	for _, link := range p.Links {
		m.link(link.Path, m.place(link.Target))
		m.copyThrough(link)
	}
	p.Jail = m.to
	if p.SSHAgent != nil {
		p.SSHAgent.InJail = folder + p.SSHAgent.InJail
		m.moved = append(m.moved, agentVariable+"="+p.SSHAgent.InJail)
	}
	for _, entry := range s.policy.MovedHomeEnv {
		m.moved = append(m.moved, strings.ReplaceAll(entry.Value, "=~", "="+p.Home))
	}
	for _, base := range baseFolders {
		m.moved = append(m.moved, base.variable+"="+p.Home+"/"+base.inHome)
	}
	p.AddVariables(append(m.moved, "HOME="+p.Home, "PWD="+p.Workdir, "TMPDIR="+folder+ownTemporary, "XDG_RUNTIME_DIR="+folder+s.runtimeFolder())...)
	return nil
}

// place returns where a path of the layout lies now.
func (m *move) place(absolute string) string {
	if _, zone := m.from.areaOf(absolute); zone == pathguard.Private {
		return m.folder + absolute
	}
	return absolute
}

// copyThrough shows the copies in home under its other name too, such as the account's, which is where ssh looks.
func (m *move) copyThrough(link Link) {
	if link.Target != m.home || isWithin(link.Path, m.mirrored) || sys.Within(m.home, link.Path) {
		return
	}
	m.to.Links = append(m.to.Links, Link{Path: m.folder + link.Path, Target: m.to.Home})
	for _, file := range m.from.Files {
		if sys.Within(file.Path, m.home) {
			m.to.Rules.Copies = append(m.to.Rules.Copies, link.Path+file.Path[len(m.home):])
		}
	}
}

// moveVariables redirects each variable through which the policy names a cache.
func (m *move) moveVariables() {
	for _, entry := range slices.Concat(m.policy.Caches, m.policy.PackageCaches) {
		first, _, _ := strings.Cut(entry.Value, "/")
		name, isVariable := strings.CutPrefix(first, "$")
		at, ok := m.expand(entry.Value)
		if !isVariable || !ok {
			continue
		}
		folder := m.host.folder(name)
		if !sys.Within(folder, m.home) {
			folder = m.host.Real(folder)
		}
		isCache := m.from.areas[m.from.through(path.Clean(at.inJail))] == pathguard.Cache || m.from.areas[m.host.Real(at.onHost)] == pathguard.Cache
		if variable := name + "=" + m.folder + folder; isCache && !slices.Contains(m.moved, variable) {
			m.moved, m.mirrored = append(m.moved, variable), append(m.mirrored, folder)
		}
	}
}

func (m *move) moveAreas() {
	add := func(area pathguard.Area) { m.to.Rules.Areas = append(m.to.Rules.Areas, area) }
	add(pathguard.Area{Path: m.folder + ownTemporary, Zone: pathguard.Private, Temporary: true})
	add(pathguard.Area{Path: m.to.CacheStore, Zone: pathguard.Cache})
	m.to.Rules.Anchors = append(m.to.Rules.Anchors, pathguard.Anchor{Path: m.to.CacheStore, Mark: pathguard.Unhidden})
	m.to.Mounts = append(m.to.Mounts, Mount{Kind: Folder, Path: m.folder + ownTemporary, Mode: 0o1777})
	for _, area := range m.from.Rules.Areas {
		isCopy := slices.ContainsFunc(m.from.Files, func(f File) bool { return f.Path == area.Path })
		switch {
		case area.Zone == pathguard.Outside || area.Zone == pathguard.Cache:
		case area.Zone == pathguard.Device:
			for _, name := range append(DeviceNodes[:], "ptmx", "pts") {
				add(pathguard.Area{Path: area.Path + "/" + name, Zone: pathguard.Device})
			}
		case area.Zone == pathguard.Private && area.Temporary && area.Path != m.home:
			// Landlock cannot tell the jail's programs from those of others, whose bytes a run gives away.
			// Only in /tmp does ordinary work need both.
			area.Shared, area.NoPrograms = true, area.Path != ownTemporary
			m.protectShared(area)
			m.to.Mounts = append(m.to.Mounts, Mount{Kind: Memory, Path: area.Path}) // no grant opens all of it
			add(area)
		case area.Zone == pathguard.Private:
			add(pathguard.Area{Path: area.Path}) // a system folder may hold it
			m.to.Mounts = append(m.to.Mounts, Mount{Kind: Memory, Path: area.Path})
			area.Path = m.folder + area.Path
			m.to.Mounts = append(m.to.Mounts, Mount{Kind: Folder, Path: area.Path, Mode: 0o700})
			add(area)
		case isCopy:
			area.Path = m.folder + area.Path
			add(area)
		default:
			add(area)
		}
	}
	for _, folder := range m.mirrored {
		if !sys.Within(folder, m.home) {
			add(pathguard.Area{Path: m.folder + folder, Zone: pathguard.Private})
		}
	}
	m.to.Rules.Anchors = append(m.to.Rules.Anchors, pathguard.Anchor{Path: m.folder, Mark: pathguard.Unhidden})
}

// protectShared keeps the jail from making a repository of a shared folder, or giving it settings.
// Git and agents look for those in every folder above the one that they start in.
func (m *move) protectShared(area pathguard.Area) {
	protect := func(name, origin string) {
		at := path.Join(area.Path, name)
		// One that holds an area is the host's already, and the area's own rules apply.
		if !slices.ContainsFunc(m.from.Rules.Areas, func(a pathguard.Area) bool { return sys.Within(a.Path, at) }) {
			m.to.Rules.Anchors = append(m.to.Rules.Anchors, pathguard.Anchor{Path: at, Mark: pathguard.Protected, Origin: origin})
		}
	}
	protect(".git", "")
	protect("HEAD", "")
	for _, entry := range m.policy.Protected {
		if policy.IsRelative(entry.Value) {
			protect(entry.Value, entry.Origin)
		}
	}
}

func (m *move) moveMounts() {
	for _, mount := range m.from.Mounts {
		if (mount.Kind != Cache && mount.Kind != CacheLink) || mount.Path == SharedCaches {
			continue
		}
		store := m.to.CacheStore + "/" + cacheName(mount.Path)
		if mount.Kind == Cache && mount.Source != "" {
			store += overSuffix
			m.to.Rules.Areas = append(m.to.Rules.Areas, pathguard.Area{Path: mount.Source, Zone: pathguard.Cache, Upper: store})
		} else {
			m.to.Mounts = append(m.to.Mounts, Mount{Kind: CacheLink, Path: m.folder + mount.Path, Source: path.Base(store)})
		}
		m.link(mount.Path, store)
	}
	for _, mount := range m.from.Mounts {
		if mount.Kind == ReadOnly || mount.Kind == Writable {
			m.to.Mounts = append(m.to.Mounts, mount) // it is in place already
			m.link(mount.Path, mount.Source)
		}
	}
}

// link shows the host's target at a path in a mirrored folder. Where that would hide
// something of the jail's own, it shows the target's entries.
func (m *move) link(at, target string) {
	own := m.folder + at
	switch {
	case !isWithin(at, m.mirrored) && !slices.ContainsFunc(m.mirrored[1:], func(folder string) bool { return sys.Within(folder, at) }),
		slices.ContainsFunc(m.to.Links, func(link Link) bool { return sys.Within(own, link.Path) }),
		slices.ContainsFunc(m.to.Files, func(f File) bool { return f.Path == own }):
	case slices.ContainsFunc(m.to.Links, func(link Link) bool { return sys.Within(link.Path, own) }),
		slices.ContainsFunc(m.to.Files, func(f File) bool { return sys.Within(f.Path, own) }), sys.Within(m.home, at):
		for _, name := range sys.Names(unix.AT_FDCWD, target) {
			m.link(at+"/"+name, target+"/"+name)
		}
	default:
		m.to.Links = append(m.to.Links, Link{Path: own, Target: target})
	}
}

// withRealPaths leads a copied file to the supervisor's own files. It also keeps git's
// conditions on "~" true, which choose the user's identity among other things.
func (m *move) withRealPaths(content []byte) []byte {
	content = bytes.ReplaceAll(content, []byte(" "+ownFolder+"/"), []byte(" "+m.folder+ownFolder+"/"))
	for _, condition := range [...]string{`"gitdir:`, `"gitdir/i:`} {
		content = bytes.ReplaceAll(content, []byte(condition+"~/"), []byte(condition+gitPattern(m.home)+"/"))
	}
	return content
}
