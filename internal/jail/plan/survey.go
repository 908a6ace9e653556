package plan

import (
	"cmp"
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
	standIns   []alias
	files      []File
	tops       []string
	otherTrees []string // work trees that the jail has only a stand-in for
	foldsCase  bool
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

	home          string   // the jail's, which is at the real path of the host's if it can be
	realHomes     []string // what no grant may contain
	hidden        []pathguard.Anchor
	repositories  []string // where git must skip secret files
	unfollowed    []pathguard.Route
	repositoryTop string // of the working directory
	warnings      []string

	guest    *guest
	sshAgent *SSHAgent
	sshFiles []string // as the user's git config names them

	calls  policy.Calls
	tools  []pathguard.ToolRules
	sealed []string // the real paths of what decides a later jail's policy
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
	s.mark(pathguard.Protected, s.policy.Protected, "")
	s.sealPolicyFiles()
	s.mark(pathguard.Expected, s.policy.Expected, "")
	for i, r := range s.workspace.roots {
		if err := s.addRoot(r, i == 0); err != nil {
			return err
		}
	}
	for _, top := range s.tops {
		if err := s.protectImporters(top); err != nil {
			return err
		}
	}
	s.freeWorkTrees()
	s.addOwnFolders()
	s.hideOtherJails()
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
	s.addGuest()
	s.addSSH()
	s.addTools()
	return nil
}

// sealPolicyFiles protects them in a way that no question opens.
func (s *survey) sealPolicyFiles() {
	first := len(s.anchors)
	s.mark(pathguard.Protected, s.policy.Files, "")
	for _, file := range s.workspace.history.policyFiles() {
		s.anchor(pathguard.Protected, file, "an earlier --policy")
	}
	for _, anchor := range s.anchors[first:] {
		s.sealed = append(s.sealed, anchor.Path)
	}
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
		paths = append(paths, route.Aliases()...)
		// A link to /dev/null switches a file off. It says nothing about the device.
		if sys.Within(route.Real, "/dev") && !sys.Within(route.Real, "/dev/shm") {
			paths = paths[:len(paths)-1]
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
		s.aliases = append(s.aliases, alias{Link{link.Whole(), route.Real}, link.Path})
	}
}

func (s *survey) exists(absolute string) bool {
	_, err := s.host.follow(absolute)
	return err == nil
}

func (s *survey) runtimeFolder() string { return "/run/user/" + strconv.Itoa(s.workspace.Identity.UID) }

// ownVariables are those that describe the jail, not the host.
func (s *survey) ownVariables() []string {
	own := []string{"HOME=" + s.home, "PWD=" + s.workspace.Dir(), "XDG_RUNTIME_DIR=" + s.runtimeFolder()}
	if s.sshAgent != nil {
		own = append(own, agentVariable+"="+s.sshAgent.InJail)
	}
	if s.host.Getenv("PATH") == "" {
		own = append(own, "PATH="+DefaultPath)
	}
	if uid := s.workspace.Identity.UID; uid != s.host.UID {
		user, _ := s.host.account(uid)
		name := cmp.Or(user.name, strconv.Itoa(uid))
		own = append(own, "USER="+name, "LOGNAME="+name)
	}
	return own
}
