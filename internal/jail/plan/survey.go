package plan

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/sys"
)

// ownFolder holds the files that the supervisor makes for the jail.
const ownFolder = "/run/supervisor"

// A grant puts a path in a zone.
type grant struct {
	pathguard.Area
	source     string // for a cache, the host's own copy, if it has one
	mode       uint32 // for a private folder
	absent     bool   // the host has nothing at the path
	holdsMount bool   // for a cache, that another grant lies inside it
}

// findings are what the survey hands to the layout.
type findings struct {
	grants  []grant
	anchors []pathguard.Anchor
	masks   []string // hidden folders that exist
	aliases []alias
	// standIns are aliases that give way to everything else.
	standIns []alias
	files    []File
	tops     []string
}

// An alias is a path that leads to a granted one through the host's link at via.
type alias struct {
	Link
	via string
}

// A survey looks up on the host what the policy and the workspace name.
type survey struct {
	findings
	host      *Host
	workspace Workspace
	policy    *policy.Policy

	home         string   // the jail's, which is at the real path of the host's if it can be
	realHomes    []string // what no grant may contain
	hidden       []pathguard.Anchor
	repositories []string // where git must skip secret files
	warnings     []string
}

func newSurvey(host *Host, workspace *Workspace, pol *policy.Policy) *survey {
	s := &survey{host: host, workspace: *workspace, policy: pol, warnings: pol.Warnings}
	s.workspace.roots = slices.Clone(workspace.roots)
	s.anchors = make([]pathguard.Anchor, 0, len(pol.Hidden)+len(pol.Protected)+len(pol.Expected)+2*len(pol.Copied))
	s.hidden = make([]pathguard.Anchor, 0, len(pol.Hidden))
	s.grants = make([]grant, 0, len(pol.System)+len(pol.Caches)+len(pol.PackageCaches)+len(pol.Private))
	return s
}

func (s *survey) run() error {
	s.findHome()
	if err := s.addWritable(); err != nil {
		return err
	}
	s.mark(pathguard.Hidden, s.policy.Hidden, "")
	s.mark(pathguard.Protected, slices.Concat(s.policy.Protected, s.policy.Files), "")
	s.mark(pathguard.Expected, s.policy.Expected, "")
	for i, r := range s.workspace.roots {
		if err := s.addRoot(r, i == 0); err != nil {
			return err
		}
	}
	s.addOwnFolders()
	if err := s.addReadable(pathguard.System, s.policy.System); err != nil {
		return err
	}
	if err := s.addReadable(pathguard.ReadOnly, s.policy.Readable); err != nil {
		return err
	}
	s.addPrograms()
	s.addCaches(s.policy.Caches, false)
	s.addCaches(s.policy.PackageCaches, true)
	s.addCopies()
	return nil
}

func (s *survey) findHome() {
	user, _ := s.host.account(s.host.UID)
	owner, _ := s.host.account(s.workspace.Identity.UID)
	for _, home := range [...]string{s.host.home(), user.home, owner.home} {
		if route, err := s.host.follow(home); path.IsAbs(home) && err == nil && route.IsDir {
			s.realHomes = append(s.realHomes, route.Real)
		}
	}
	route, err := s.host.follow(s.host.home())
	s.home = route.Real
	// A service account's home can be "/", a system folder or /dev/null.
	unusable := (err == nil && !route.IsDir) || s.home == "/" || isKernelPath(s.home) ||
		slices.ContainsFunc(s.policy.System, func(system policy.Entry) bool {
			return sys.Within(system.Value, s.home) || (sys.Within(s.home, system.Value) && (err != nil || route.Owner != s.host.UID))
		})
	if unusable {
		s.home = ownFolder + "/home"
	} else {
		s.addAliases(route)
	}
	// Java, for one, takes the home folder from the account and not from HOME.
	if listed := path.Clean(owner.home); path.IsAbs(listed) && listed != s.home {
		s.standIns = append(s.standIns, alias{Link{listed, s.home}, listed})
	}
}

func isKernelPath(resolved string) bool {
	return sys.Within(resolved, "/proc") || sys.Within(resolved, "/sys") || (sys.Within(resolved, "/dev") && !sys.Within(resolved, "/dev/shm"))
}

// homeIn returns a home folder that the path is or contains.
func (s *survey) homeIn(resolved string) (string, bool) {
	for _, home := range append(slices.Clip(s.realHomes), s.home) {
		if sys.Within(home, resolved) {
			return home, true
		}
	}
	return "", false
}

// A location is a path of the policy: where the host has it, and where programs
// in the jail look for it. They differ when an XDG variable has moved it.
type location struct{ onHost, inJail string }

// expand gives nothing for a relative path, or for a variable that is not set.
func (s *survey) expand(written string) (location, bool) {
	first, rest, _ := strings.Cut(written, "/")
	switch {
	case first == "":
		return location{written, written}, true
	case first == "~":
		inJail := path.Join(s.home, rest)
		return location{cmp.Or(s.host.moved(rest), inJail), inJail}, true
	case first[0] == '$':
		folder := s.host.folder(first[1:])
		return location{folder + "/" + rest, folder + "/" + rest}, folder != ""
	}
	return location{}, false
}

// mark anchors the relative entries of list beneath top or, with no top, the others.
func (s *survey) mark(mark pathguard.Mark, list policy.List, top string) {
	for _, entry := range list {
		if top != "" {
			if policy.IsRelative(entry.Value) {
				s.anchor(mark, path.Join(top, entry.Value), entry.Origin)
			}
		} else if at, ok := s.expand(entry.Value); ok {
			s.anchor(mark, at.onHost, entry.Origin)
			if at.inJail != at.onHost {
				s.anchor(mark, at.inJail, entry.Origin)
			}
		}
	}
}

// anchor marks a path, what it leads to, and each link on the way: the host
// would follow a link that the jail had replaced.
func (s *survey) anchor(mark pathguard.Mark, absolute, origin string) {
	paths := []string{path.Clean(absolute)}
	if mark != pathguard.Expected {
		route, err := s.host.follow(absolute)
		for _, link := range route.Links {
			paths = append(paths, path.Join(link.Path, link.Rest))
		}
		// A link to /dev/null switches a file off. It says nothing about the device.
		if !sys.Within(route.Real, "/dev") || sys.Within(route.Real, "/dev/shm") {
			paths = append(paths, route.Real)
		}
		if mark == pathguard.Hidden && err == nil && route.IsDir {
			s.masks = append(s.masks, route.Real)
		}
	}
	for _, p := range slices.Compact(paths) {
		anchor := pathguard.Anchor{Path: p, Mark: mark, Origin: origin}
		if s.anchors = append(s.anchors, anchor); mark == pathguard.Hidden {
			s.hidden = append(s.hidden, anchor)
		}
	}
}

func (s *survey) hiddenBy(resolved string) (pathguard.Anchor, bool) {
	for _, anchor := range s.hidden {
		if sys.Within(resolved, anchor.Path) {
			return anchor, true
		}
	}
	return pathguard.Anchor{}, false
}

func (s *survey) addAliases(route pathguard.Route) {
	for _, link := range route.Links {
		s.aliases = append(s.aliases, alias{Link{path.Join(link.Path, link.Rest), route.Real}, link.Path})
	}
}

// addWritable makes a root of each writable path of the policy that exists.
func (s *survey) addWritable() error {
	for _, entry := range s.policy.Writable {
		at, ok := s.expand(entry.Value)
		route, err := s.host.follow(at.onHost)
		if !ok || pathguard.IsAbsent(err) {
			continue
		} else if err != nil {
			return fmt.Errorf("%s: %s: %w; mend the path or remove the entry", entry.Origin, entry.Value, err)
		}
		if link, ok := s.workspace.linkInside(route); ok && !s.workspace.holds(route.Real) {
			return fmt.Errorf("%s: %s leads through the link %s, which a jailed process could have made; write the real path",
				entry.Origin, entry.Value, link)
		}
		s.workspace.roots = append(s.workspace.roots, root{Route: route, origin: entry.Origin})
	}
	return nil
}

func (s *survey) addRoot(r root, isWorkdir bool) error {
	if home, ok := s.homeIn(r.Real); ok {
		return fmt.Errorf("%s: %s holds the home folder %s, with its keys and start-up files; use a project's folder inside it",
			r.origin, r.Real, home)
	}
	if isKernelPath(r.Real) {
		return fmt.Errorf("%s: %s belongs to the kernel and cannot be a workspace; use an ordinary folder", r.origin, r.Real)
	}
	if anchor, ok := s.hiddenBy(r.Real); ok {
		return fmt.Errorf("%s: %s is hidden by %s; use another folder", r.origin, r.Real, anchor.Origin)
	}
	s.addAliases(r.Route)
	s.grantRoot(r.Real, r.origin)
	if r.IsDir {
		s.addTop(r.Real)
		s.addRepository(r.Real, isWorkdir)
	}
	// A shell that came here through a link passes paths that go through it too.
	if logical := s.host.folder("PWD"); isWorkdir && logical != "" {
		if route, err := s.host.follow(logical); err == nil && route.Real == r.Real {
			s.addAliases(route)
		}
	}
	return nil
}

func (s *survey) grantRoot(resolved, origin string) {
	area := pathguard.Area{Path: resolved, Zone: pathguard.Root, Origin: origin}
	if len(s.policy.ReadOnly) > 0 {
		area.Zone, area.Origin = pathguard.ReadOnly, s.policy.ReadOnly[0].Origin
	}
	s.grants = append(s.grants, grant{Area: area})
	s.repositories = append(s.repositories, resolved)
}

// addTop applies the rules for the top of a root or of its repository.
func (s *survey) addTop(top string) {
	if slices.Contains(s.tops, top) {
		return
	}
	s.tops = append(s.tops, top)
	s.mark(pathguard.Hidden, s.policy.Hidden, top)
	s.mark(pathguard.Expected, s.policy.Expected, top)
	s.mark(pathguard.Protected, slices.DeleteFunc(slices.Clone(s.policy.Protected), func(entry policy.Entry) bool {
		// Agents keep worktrees in their settings folders, and a bare repository needs its HEAD.
		at := path.Join(top, entry.Value)
		return entry.Preset && ((entry.Value == "HEAD" && s.isBareRepository(top)) ||
			slices.ContainsFunc(s.workspace.roots, func(r root) bool {
				return r.Real != at && sys.Within(r.Real, at) && s.exists(r.Real+"/.git")
			}))
	}), top)
}

func (s *survey) exists(absolute string) bool {
	_, err := s.host.follow(absolute)
	return err == nil
}

func (s *survey) runtimeFolder() string { return "/run/user/" + strconv.Itoa(s.workspace.Identity.UID) }

func (s *survey) addOwnFolders() {
	private := func(absolute, origin string, mode uint32) {
		route, err := s.host.follow(absolute)
		s.addAliases(route)
		s.grants = append(s.grants, grant{Area: pathguard.Area{Path: route.Real, Zone: pathguard.Private, Origin: origin}, mode: mode, absent: err != nil})
	}
	s.grants = append(s.grants,
		grant{Area: pathguard.Area{Path: "/dev", Zone: pathguard.Device}},
		grant{Area: pathguard.Area{Path: SharedCaches, Zone: pathguard.Cache}},
		grant{Area: pathguard.Area{Path: "/proc", Zone: pathguard.Proc}})
	for _, entry := range s.policy.Private {
		if at, ok := s.expand(entry.Value); ok {
			private(at.inJail, entry.Origin, 0o1777)
		}
	}
	private(s.home, "", 0o700)
	private(s.runtimeFolder(), "", 0o700)
}

// addReadable skips what is missing, since one policy serves many machines.
func (s *survey) addReadable(zone pathguard.Zone, list policy.List) error {
	for _, entry := range list {
		at, ok := s.expand(entry.Value)
		if !ok {
			continue
		}
		route, err := s.grantReadable(zone, at.onHost, entry.Origin)
		if err != nil && !entry.Preset && !pathguard.IsAbsent(err) {
			return fmt.Errorf("%s: %s: %w", entry.Origin, entry.Value, err)
		}
		if err == nil && at.inJail != at.onHost {
			s.aliases = append(s.aliases, alias{Link{at.inJail, route.Real}, at.inJail})
		}
	}
	return nil
}

func (s *survey) grantReadable(zone pathguard.Zone, absolute, origin string) (pathguard.Route, error) {
	route, err := s.host.follow(absolute)
	if err != nil {
		return route, fmt.Errorf("%w; mend the path or remove the entry", err)
	}
	if s.workspace.holds(route.Real) {
		s.addAliases(route)
		return route, nil
	}
	if link, ok := s.workspace.linkInside(route); ok {
		return route, fmt.Errorf("it leads through the link %s, which a jailed process could have made; write the real path", link)
	}
	if home, ok := s.homeIn(route.Real); ok && (zone != pathguard.System || route.Real == "/") {
		return route, fmt.Errorf("it holds the home folder %s, with its keys; name the folders inside it that you need", home)
	}
	if sys.Within(route.Real, "/proc") || sys.Within(route.Real, "/dev") && !sys.Within(route.Real, "/dev/shm") {
		return route, fmt.Errorf("the jail has a %s of its own; remove the entry", route.Real)
	}
	if _, hidden := s.hiddenBy(route.Real); !hidden {
		s.addAliases(route)
		s.grants = append(s.grants, grant{Area: pathguard.Area{Path: route.Real, Zone: zone, Origin: origin}})
	}
	return route, nil
}

func (s *survey) addCaches(list policy.List, overHost bool) {
	for _, entry := range list {
		at, ok := s.expand(entry.Value)
		route, err := s.host.follow(at.onHost)
		_, linked := s.workspace.linkInside(route)
		_, hidden := s.hiddenBy(route.Real)
		_, holdsHome := s.homeIn(route.Real)
		if !ok || linked || hidden || holdsHome || isKernelPath(route.Real) || (err != nil && strings.Contains(entry.Value, "..")) {
			continue
		}
		cache := grant{Area: pathguard.Area{Path: path.Clean(at.inJail), Zone: pathguard.Cache, Origin: entry.Origin}, absent: err != nil}
		if !sys.Within(cache.Path, s.home) {
			cache.Path = route.Real
			s.addAliases(route)
		}
		if overHost && err == nil && route.IsDir {
			cache.source = route.Real
		}
		s.grants = append(s.grants, cache)
	}
}

// ownVariables are those that describe the jail, not the host.
func (s *survey) ownVariables() []string {
	own := []string{"HOME=" + s.home, "PWD=" + s.workspace.Dir(), "XDG_RUNTIME_DIR=" + s.runtimeFolder()}
	if s.host.getenv("PATH") == "" {
		own = append(own, "PATH="+defaultPath)
	}
	if uid := s.workspace.Identity.UID; uid != s.host.UID {
		user, _ := s.host.account(uid)
		name := cmp.Or(user.name, strconv.Itoa(uid))
		own = append(own, "USER="+name, "LOGNAME="+name)
	}
	return own
}
