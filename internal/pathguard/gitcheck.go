package pathguard

import (
	"errors"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/gitfile"
)

var errPointer = errors.New("it does not lead to a guarded repository in the workspace")

// checkGitFile says why the file at a path whose verdict is Check may not change
// from before to after.
func (g *Guard) checkGitFile(v Verdict, file string, before, after []byte) error {
	if string(before) == string(after) {
		return nil
	}
	from := gitFolder{guard: g, rules: g.Rules(), path: path.Dir(file)}
	from.at, _ = from.rules.locate(from.path)
	part, prefix := v.at.git.part, ""
	switch part {
	case gitConfig:
		rules := gitfile.Rules{Removable: g.spec.GitRemovable}
		for _, text := range g.spec.GitSettable {
			setting, err := gitfile.ParseSetting(text)
			if err != nil {
				return err
			}
			rules.Settable = append(rules.Settable, setting)
		}
		return rules.CheckChange(before, after, from)
	case gitAlternates:
		from.path = path.Dir(from.path)
		for line := range strings.Lines(string(after)) {
			repository, ok := strings.CutSuffix(strings.TrimSuffix(line, "\n"), "/objects")
			if !ok || strings.HasPrefix(line, `"`) || !from.leadsToRepository(repository) {
				return errPointer
			}
		}
		return nil
	case gitDot:
		prefix = "gitdir: "
	}
	target, err := gitfile.ParsePointer(after, prefix)
	if err != nil {
		return err
	}
	switch {
	case part == gitBackPointer && path.Base(target) == ".git" && from.isWritable(path.Dir(target)):
	case part == gitCommonDir && target == "../.." && from.at.git.part == gitWorktree:
	case part != gitBackPointer && from.leadsToRepository(target):
	default:
		return errPointer
	}
	return nil
}

// gitFolder judges the paths written in a file of one folder.
type gitFolder struct {
	guard *Guard
	rules *Rules
	path  string
	at    position
}

func (f gitFolder) follow(target string) (position, error) {
	route, err := NewResolver().Follow(AbsoluteFrom(f.path, target))
	at, _ := f.rules.locate(route.Real)
	return at, err
}

func (f gitFolder) isWritable(target string) bool {
	at, err := f.follow(target)
	return err == nil && (at.area.Zone == Root || at.area.Zone == Private || at.area == f.at.area)
}

// leadsToRepository must stay true when the jail later moves the pointer's folder
// or swaps a folder on the way for a link. So the text must end in names that
// are guarded wherever they stand, or be the full path of an anchored repository.
func (f gitFolder) leadsToRepository(target string) bool {
	at, err := f.follow(target)
	// Git writes some pointers before it makes the folder.
	if (err != nil && !IsAbsent(err)) || (at.area.Zone != Root && at.area != f.at.area) || !isPointable(at.git) {
		return false
	}
	var named gitPlace
	for name := range strings.SplitSeq(target, "/") {
		switch name {
		case "", ".":
		case "..":
			named = gitPlace{}
		default:
			named = named.step(fold(name))
		}
	}
	if path.IsAbs(target) && path.Clean(target) == target {
		at, _ = f.rules.locate(target)
		named = at.git
	}
	return isPointable(named)
}

func isPointable(g gitPlace) bool {
	return g.isRepository() && !g.inRefs && g.part != gitHooks && g.part != gitHook
}

// These bound the anchors that a jail can add through configs. A relative remote takes
// one in each checkout, so those that the jail started with bring room of their own.
const (
	maxWorkTrees       = 2000
	remotesPerCheckout = 32
)

func (f gitFolder) crossesWritableLink(route Route) bool {
	return slices.ContainsFunc(route.Links, func(link SymbolicLink) bool {
		at, _ := f.rules.locate(link.Path)
		return at.area.Zone == Root || at.area.Zone == Cache
	})
}

// holdWorkTrees keeps the jail from later putting a link or a bare repository at the
// paths that a config names. It reports false if a link is on the way to one already.
func (f gitFolder) holdWorkTrees(mark Mark, routes ...Route) bool {
	limit := len(f.guard.spec.Anchors) + maxWorkTrees
	for _, anchor := range f.guard.spec.Anchors {
		if anchor.Mark == Checkout {
			limit += remotesPerCheckout
		}
	}
	if slices.ContainsFunc(routes, f.crossesWritableLink) || len(f.guard.Rules().spec.Anchors) > limit {
		return false
	}
	anchors := make([]Anchor, len(routes))
	for i, route := range routes {
		anchors[i] = Anchor{Path: route.Real, Mark: mark}
	}
	f.guard.anchor(anchors...) // at once, since each call compiles the rules anew
	return true
}

// LocalRemote implements gitfile.Places. A push runs the hooks of a local
// remote, so one that the jail can write must be a guarded repository, or no repository at all.
//
// Git resolves a relative path from the work tree, and a pointer can make any checkout that of this repository.
func (f gitFolder) LocalRemote(target string) bool {
	repository := f.path
	if path.Base(f.path) == ".git" {
		f.path = path.Dir(f.path)
	}
	folders := []string{f.path}
	for _, anchor := range f.rules.spec.Anchors {
		if anchor.Mark == Checkout && !path.IsAbs(target) {
			folders = append(folders, anchor.Path)
		}
	}
	var held []Route // only an anchor keeps these harmless
	mustStay := false
	for i, folder := range folders {
		f.path = folder
		route, _ := NewResolver().Follow(AbsoluteFrom(folder, target)) // a remote need not exist yet
		if at, _ := f.rules.locate(route.Real); at.area.Zone != Root && at.area.Zone != Cache {
			if f.crossesWritableLink(route) {
				return false
			}
		} else if !f.leadsToRepository(target) {
			held, mustStay = append(held, route), mustStay || (i == 0 && !path.IsAbs(target))
		}
	}
	hasHead := func(route Route) bool { return unix.Lstat(route.Real+"/HEAD", new(unix.Stat_t)) == nil }
	if len(held) > 0 && (!f.holdWorkTrees(WorkTree, held...) || slices.ContainsFunc(held, hasHead)) {
		return false
	}
	if mustStay { // it would name another folder after a move. A copy's config is judged anew.
		f.guard.anchor(Anchor{Path: repository, Mark: Pinned})
	}
	return true
}

// Worktree implements gitfile.Places. Only a submodule needs the key; elsewhere it
// would let the host's git check files out over a folder of the jail's choice.
func (f gitFolder) Worktree(target string) bool {
	route, err := NewResolver().Follow(AbsoluteFrom(f.path, target))
	at, _ := f.rules.locate(route.Real)
	return f.at.git.inModules && (err == nil || IsAbsent(err)) && (at.area.Zone == Root || at.area == f.at.area) &&
		at.git == gitPlace{} && at.protect == nil && at.hidden == nil && f.holdWorkTrees(Checkout, route)
}
