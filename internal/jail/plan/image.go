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

const (
	groupOrigin = "policies/groups/"
	// defaultImagePath is what container engines give an image that sets no PATH.
	defaultImagePath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	// InImage is the Source of a cache that lies over the image's own folder.
	InImage = "image"
)

// Image is what init needs to lay a jail over an image, whose files only it can see.
type Image struct {
	// InHome are the image's toolchains that the jail's private home would cover.
	InHome []string
	// Passwd and Group are the lines for the jail's user.
	Passwd, Group string
}

// Ground is what the container backend has found out before the plan is made.
type Ground struct {
	// Variables are the image's.
	Variables []string
	// Hidden are the paths through which the backend works.
	Hidden []string
}

// compileOnImage lets the image take the place of the host's system folders and toolchains.
//
// Invariant: no variable of the image is looked up on the host, or an image could choose what
// it gets to see. Checked by TestAnImageChoosesNothingOnTheHost.
func compileOnImage(host *Host, workspace Workspace, pol *policy.Policy) (*Plan, error) {
	bare, variables := *host, workspace.Ground.Variables
	bare.Env = slices.DeleteFunc(slices.Clone(host.Env), func(variable string) bool { return strings.HasPrefix(variable, "PATH=") })
	pruned := withoutHostSystem(host, pol, workspace.Ground.Hidden)
	workspace.Backend = Namespace // the host's part is laid out alike
	p, err := Compile(&bare, &workspace, pruned)
	if err != nil {
		return nil, err
	}
	image := &Host{Env: append(slices.Clip(variables), "PATH="+defaultImagePath)}
	p.host, p.Backend, p.Image = host, Container, &Image{InHome: toolchainsIn(p.Home, image, pol)}
	p.addImageAreas(image, pol)
	p.addAccount()

	search := image.Getenv("PATH")
	for folder := range strings.SplitSeq(host.Getenv("PATH"), ":") {
		if path.IsAbs(folder) && workspace.holds(path.Clean(folder)) { // such as node_modules/.bin
			search += ":" + folder
		}
	}
	// What the user passes by name still wins, and so does what describes the jail.
	fromImage := slices.DeleteFunc(slices.Concat([]string{"LANG=C.UTF-8"}, variables, []string{"PATH=" + search}), func(variable string) bool {
		name, _, ok := strings.Cut(variable, "=")
		return !ok || strings.Contains(variable, "\x00") || host.Getenv(name) != "" &&
			slices.ContainsFunc(pol.PassEnv, func(entry policy.Entry) bool { return !entry.Preset && policy.NamesVariable(entry.Value, name) })
	})
	own := slices.DeleteFunc(p.ownVariables, func(variable string) bool { return strings.HasPrefix(variable, "PATH=") })
	p.ownVariables = fromImage
	p.AddVariables(own...)
	return p, nil
}

// withoutHostSystem drops what the presets take from the host's installation. The user's own entries stay.
func withoutHostSystem(host *Host, pol *policy.Policy, hidden []string) *policy.Policy {
	without := func(list policy.List, drops func(value string) bool) policy.List {
		return slices.DeleteFunc(slices.Clone(list), func(entry policy.Entry) bool { return entry.Preset && drops(entry.Value) })
	}
	all := func(string) bool { return true }
	derived := *pol
	derived.System = without(pol.System, func(value string) bool { return !isKernelPath(value) })
	derived.Readable, derived.ProgramFolders = without(pol.Readable, all), without(pol.ProgramFolders, all)
	derived.Caches, derived.PackageCaches = without(pol.Caches, startsWithVariable), without(pol.PackageCaches, startsWithVariable)
	// The variables of a toolchain, a path and a locale mean nothing in an image.
	derived.PassEnv = slices.DeleteFunc(slices.Clone(pol.PassEnv), func(entry policy.Entry) bool {
		return entry.Preset && (strings.HasPrefix(entry.Origin, groupOrigin) || host.folder(entry.Value) != "" || strings.HasPrefix(entry.Value, "LC_"))
	})
	derived.Hidden = slices.Clone(pol.Hidden)
	for _, each := range hidden {
		derived.Hidden = append(derived.Hidden, policy.Entry{Value: each, Origin: "the container backend"})
	}
	return &derived
}

func startsWithVariable(written string) bool { return strings.HasPrefix(written, "$") }

// inImage returns where a path of the policy lies for an image's programs, or nothing.
func inImage(written, home string, image *Host) string {
	first, rest, _ := strings.Cut(written, "/")
	switch {
	case first == "~":
		return path.Join(home, rest)
	case startsWithVariable(first) && image.folder(first[1:]) != "":
		return path.Join(image.folder(first[1:]), rest)
	}
	return ""
}

// toolchainsIn returns the presets' toolchains in home, and the installations there that PATH leads to.
func toolchainsIn(home string, image *Host, pol *policy.Policy) (folders []string) {
	for _, entry := range pol.Readable {
		folders = append(folders, inImage(entry.Value, home, image))
	}
	for folder := range strings.SplitSeq(image.Getenv("PATH"), ":") {
		prefix := path.Dir(path.Clean(folder))
		if slices.ContainsFunc(pol.SharedPrefixes, func(shared policy.Entry) bool { return inImage(shared.Value, home, image) == prefix }) {
			prefix = path.Clean(folder)
		}
		folders = append(folders, prefix)
	}
	slices.Sort(folders)
	return slices.DeleteFunc(slices.Compact(folders), func(folder string) bool { return folder == home || !sys.Within(folder, home) })
}

// addImageAreas marks the image's system folders, and adds the caches that its variables name.
func (p *Plan) addImageAreas(image *Host, pol *policy.Policy) {
	isFree := func(absolute string) bool {
		return absolute != "" && !isKernelPath(absolute) && !isWithin(absolute, reserved[:]) && !p.HasOwn(absolute) &&
			!slices.ContainsFunc(p.Mounts, func(m Mount) bool { return sys.Within(absolute, m.Path) }) &&
			!slices.ContainsFunc(p.Links, func(link Link) bool { return sys.Within(absolute, link.Path) || sys.Within(link.Path, absolute) })
	}
	for _, entry := range slices.Concat(pol.PackageCaches, pol.Caches) {
		if cache := inImage(entry.Value, p.Home, image); entry.Preset && startsWithVariable(entry.Value) && isFree(cache) {
			p.Mounts = append(p.Mounts, Mount{Kind: Cache, Path: cache, Source: InImage})
			p.Rules.Areas = append(p.Rules.Areas, pathguard.Area{Path: cache, Zone: pathguard.Cache, Origin: entry.Origin})
		}
	}
	for _, entry := range pol.System {
		if entry.Preset && path.IsAbs(entry.Value) && !isKernelPath(entry.Value) && !p.hasAreaAround(entry.Value) {
			p.Rules.Areas = append(p.Rules.Areas, pathguard.Area{Path: entry.Value, Zone: pathguard.System, Origin: entry.Origin, OfImage: true})
		}
	}
}

func (j *Jail) hasAreaAround(absolute string) bool {
	return slices.ContainsFunc(j.Rules.Areas, func(area pathguard.Area) bool { return sys.Within(absolute, area.Path) })
}

// addAccount gives the user an entry in the image, which many programs need. It names the jail's
// home, so no link has to stand in for the account's.
func (p *Plan) addAccount() {
	as := p.workspace.Identity
	user, _ := p.host.account(as.UID)
	p.Links = slices.DeleteFunc(p.Links, func(link Link) bool { return link == Link{path.Clean(user.home), p.Home} })
	name, home := cmp.Or(user.name, "user"+strconv.Itoa(as.UID)), p.Home
	if strings.ContainsAny(home, ":\n") {
		home = "/"
	}
	p.Image.Passwd = fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\n", name, as.UID, as.GID, home)
	p.Image.Group = fmt.Sprintf("%s:x:%d:\n", name, as.GID)
}
