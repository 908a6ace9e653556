// Package plan turns a policy and the state of the host into a description of
// one jail. A survey reads the host's files; a pure layout decides from what it
// found. Only ClaimCaches and ClaimState change anything.
package plan

import (
	"slices"

	"supervisor/internal/limits"
	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/sys"
)

// MountKind is what a mount shows.
type MountKind uint8

// The kinds of mount.
const (
	Mask     MountKind = iota // an empty, read-only folder
	ReadOnly                  // Source
	Writable                  // Source
	Folder                    // an empty folder of the jail's root, which is in memory
	Memory                    // an empty folder in memory, over one of the host's
	// Cache is the folder Store over the read-only folder Source. Without Store it
	// is in memory, and without Source it is only Store.
	Cache
	// CacheLink is a link to the folder Source in SharedCaches, which spares a mount.
	CacheLink
	Devices
	Proc
)

// DeviceNodes are the host's devices that a jail gets, besides terminals of its own. None holds data.
var DeviceNodes = [...]string{"null", "zero", "full", "random", "urandom", "tty"}

// SharedCaches is the one mount behind the caches that have no host's copy beneath them.
const SharedCaches = ownFolder + "/caches"

// Mount is one part of the jail's file system. Path and Source hold no link.
type Mount struct {
	Kind   MountKind
	Path   string
	Source string
	Store  string
	Mode   uint32 // of an empty folder
}

// Link is a symbolic link that the jail needs outside its mounts.
type Link struct {
	Path, Target string
}

// File is a file that the jail starts with.
type File struct {
	Path    string
	Content []byte
}

// Jail is all that init needs to know.
type Jail struct {
	Backend Backend

	// Image is nil outside a container.
	Image *Image

	Mounts []Mount // a mount comes after those above it
	Links  []Link
	Files  []File
	Rules  pathguard.Spec
	// Workdir is init's working directory.
	Workdir     string
	Home        string
	LandlockABI int
	// Borrows lets parts of the host be mounted into the jail while it runs.
	Borrows bool
	Limits  limits.Limits
	// CacheStore holds the caches of a jail that shares the host.
	CacheStore string
}

// FloorAreas returns the areas that Landlock must allow. Its rules cannot be widened
// later, so in a jail that borrows they allow the whole of the jail's own root, and
// what is read-only there is so by its mount. A jail that shares the host has no root of its
// own, and leaves what it borrows to errands.
func (j *Jail) FloorAreas() []pathguard.Area {
	if j.Borrows && !j.Backend.SharesHost() {
		return []pathguard.Area{{Path: "/", Zone: pathguard.Private}}
	}
	return j.Rules.Areas
}

// Plan is a jail, and what the supervisor needs to use it.
type Plan struct {
	Jail
	Env      []string
	ReadOnly bool
	// HostHome is the path of Home in a jail with namespaces.
	HostHome string
	// Policy names the presets and files that the policy was made from.
	Policy   []string
	Warnings []string
	// Calls is the policy's, with each tool's paths also as they resolve on this host.
	Calls policy.Calls
	// SSHAgent is nil without that grant.
	SSHAgent *SSHAgent

	host         *Host
	workspace    *Workspace
	policy       *policy.Policy
	guest        *guest
	ownVariables []string
	sealed       []string
	// These go into the history.
	roots, policyFiles []string
	repositoryTop      string
}

// Compile surveys the host and lays out the jail.
func Compile(host *Host, workspace *Workspace, pol *policy.Policy) (*Plan, error) {
	if workspace.Backend == Container {
		return compileOnImage(host, *workspace, pol)
	}
	s := newSurvey(host, workspace, pol)
	if err := s.run(); err != nil {
		return nil, err
	}
	if err := s.narrow(workspace); err != nil {
		return nil, err
	}
	p := &Plan{Policy: pol.Layers, ReadOnly: len(pol.ReadOnly) > 0, Warnings: s.warnings, host: host, workspace: workspace}
	p.roots, p.repositoryTop = s.workspace.Roots(), s.repositoryTop
	p.policyFiles = slices.DeleteFunc(pol.Files.Values(), func(file string) bool { return !workspace.Reaches(host, file) })
	p.Jail = layOut(s.findings)
	p.Backend, p.Workdir, p.Home = workspace.Backend, workspace.Dir(), s.home
	p.Rules = withNameRules(p.Rules, pol)
	p.Calls, p.Rules.Tools, p.sealed = s.calls, s.tools, s.sealed
	p.SSHAgent, p.Limits = s.sshAgent, pol.Limits
	p.Rules.AsRoot = host.UID == 0
	p.policy, p.ownVariables = pol, s.ownVariables()
	p.Env = environment(host.Env, pol, p.ownVariables, nil)
	p.HostHome = s.home
	p.adaptToProfile()
	if p.adaptToServer(); p.Backend.SharesHost() {
		if err := p.moveToFolder(s); err != nil {
			return nil, err
		}
	}
	p.placeGuest(s.guest)
	return p, nil
}

func withNameRules(spec pathguard.Spec, pol *policy.Policy) pathguard.Spec {
	spec.SecretNames, spec.Templates = patterns(pol.SecretNames), patterns(pol.Templates)
	spec.StandIn = pathguard.StandIn{
		Names: patterns(pol.StandIns), Values: pol.StandInValues.Values(), PublicKeys: pol.PublicKeys.Values(), Guesses: pol.Guesses.Values(),
	}
	spec.PackageFolders, spec.ExpectedNames = patterns(pol.PackageFolders), patterns(pol.ExpectedNames)
	spec.ProbedNames = patterns(pol.ProbedNames)
	spec.GitTokenFiles, spec.LineTokenFiles = patterns(pol.GitTokenFiles), patterns(pol.LineTokenFiles)
	spec.GitTokenKeys, spec.LineTokenKeys = pol.GitTokenKeys.Values(), pol.LineTokenKeys.Values()
	spec.GitSettable, spec.GitRemovable = pol.GitSettable.Values(), pol.GitRemovable.Values()
	return spec
}

func patterns(list policy.List) []pathguard.Pattern {
	out := make([]pathguard.Pattern, len(list))
	for i, entry := range list {
		out[i] = pathguard.Pattern{Text: entry.Value, Origin: entry.Origin}
	}
	return out
}

// HasOwn reports whether the jail starts with a file or private folder of its own at a path.
func (p *Plan) HasOwn(resolved string) bool {
	return slices.ContainsFunc(p.Files, func(f File) bool { return sys.Within(f.Path, resolved) }) ||
		slices.ContainsFunc(p.Mounts, func(m Mount) bool { return sys.Within(m.Path, resolved) })
}

// DeadEnd returns where a path ends in the jail because one of the host's links on
// its way is not there, or nothing if all are.
func (p *Plan) DeadEnd(absolute string, rules *pathguard.Rules) string {
	if p.Rules.SharesHost() {
		return ""
	}
	route, _ := p.host.follow(absolute) // the links before a missing name are enough
	for _, link := range route.Links {
		whole := link.Whole()
		if slices.ContainsFunc(p.Links, func(own Link) bool { return sys.Within(whole, own.Path) }) {
			continue
		}
		if zone := rules.Judge(pathguard.Read, link.Path, pathguard.Symlink).Zone(); zone == pathguard.Outside || zone == pathguard.Private {
			return whole
		}
	}
	return ""
}
