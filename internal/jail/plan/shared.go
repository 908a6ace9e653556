package plan

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/traces"
	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
)

// Without namespaces, what a jail would have of its own at a path lies at that path beneath a
// private folder, and variables lead programs there:
//
//	/tmp/supervisor-UID/ID/home/NAME    HOME, with links to what the jail has of the real one
//	/tmp/supervisor-UID/ID/tmp          TMPDIR
//	/tmp/supervisor-UID/ID/run          XDG_RUNTIME_DIR, and the supervisor's own files
const ownTemporary = "/tmp"

var hostDevices = [...]string{"null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts"}

// privateFolder chooses that of a jail that shares the host. Init makes it.
func (s *survey) privateFolder() (string, error) {
	uid := s.workspace.Identity.UID
	random := traces.Prefix + strconv.FormatUint(rand.Uint64N(1<<41), 36)
	for _, place := range slices.Concat(s.policy.Private.Values(), []string{s.host.folder("TMPDIR")}) {
		route, err := s.host.follow(place)
		if !path.IsAbs(place) || err != nil || !route.IsDir || s.workspace.holds(route.Real) || unix.Access(route.Real, unix.W_OK) != nil {
			continue
		}
		// Another user can take the name first, which only makes the jail go elsewhere.
		all := route.Real + "/supervisor-" + strconv.Itoa(uid)
		var st unix.Stat_t
		if (errors.Is(unix.Lstat(all, &st), unix.ENOENT) || traces.IsPrivate(&st, uid)) && !s.workspace.holds(all) {
			return all + "/" + random, nil
		}
	}
	return "", errors.New("there is no folder for the jail's private files; set TMPDIR to one that you can write, outside the workspace")
}

// cacheStore returns the folder of the jail's caches.
func (m *move) cacheStore(h *history) string {
	switch {
	case h.all == "":
	case m.workspace.Identity.UID != m.host.UID: // that user cannot enter root's store
		return path.Dir(m.folder) + "/caches-" + path.Base(h.store)
	default:
		store := path.Join(h.store, "own", cacheName(SharedCaches))
		above := store
		for errors.Is(unix.Access(above, unix.F_OK), unix.ENOENT) {
			above = path.Dir(above)
		}
		if unix.Access(above, unix.W_OK|unix.X_OK) == nil {
			return store
		}
	}
	return m.folder + SharedCaches
}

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
			for _, name := range hostDevices {
				add(pathguard.Area{Path: area.Path + "/" + name, Zone: pathguard.Device})
			}
		case area.Zone == pathguard.Private && area.Temporary && area.Path != m.home:
			area.Shared = true
			add(area)
		case area.Zone == pathguard.Private:
			add(pathguard.Area{Path: area.Path}) // a system folder may hold it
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
	// A root can hold the folders of other jails.
	for _, place := range m.policy.Private {
		if all := place.Value + "/" + path.Base(path.Dir(m.folder)); m.workspace.holds(all) {
			m.to.Rules.Anchors = append(m.to.Rules.Anchors, pathguard.Anchor{Path: all, Mark: pathguard.Hidden})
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
			store += "+over"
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
