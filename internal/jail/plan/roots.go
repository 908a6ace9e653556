package plan

import (
	"fmt"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/sys"
)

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
		if err := s.addRepository(r.Real, isWorkdir); err != nil {
			return err
		}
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
	s.mark(pathguard.Protected, s.policy.Protected, top)
	s.mark(pathguard.Instructions, s.policy.Instructions, top)
	s.anchor(pathguard.Checkout, top, "")
	s.foldsCase = s.foldsCase || s.exists(top+"/.GIT")
	for _, name := range s.policy.LineTokenFiles {
		if route, _ := s.host.follow(top + "/" + name.Value); len(route.Links) > 0 { // a dangling link counts too
			s.anchor(pathguard.LineTokens, top+"/"+name.Value, name.Origin)
		}
	}
	for _, entry := range s.policy.Protected {
		if policy.IsRelative(entry.Value) {
			s.protectLinkTargets(path.Join(top, entry.Value), entry.Origin)
		}
	}
}

// protectLinkTargets covers a settings file that is a link to elsewhere in the workspace.
func (s *survey) protectLinkTargets(folder, origin string) {
	if route, _ := s.host.follow(folder); !route.IsDir {
		return
	}
	_ = sys.EachEntry(unix.AT_FDCWD, folder, func(name string, kind uint8) bool { // the jail cannot have closed it
		if kind == unix.DT_LNK || kind == unix.DT_UNKNOWN {
			route, _ := s.host.follow(folder + "/" + name)
			// A link to a whole root is a way around, not a setting.
			if len(route.Links) > 0 && !slices.ContainsFunc(s.workspace.roots, func(r root) bool { return sys.Within(r.Real, route.Real) }) {
				s.anchor(pathguard.Protected, folder+"/"+name, origin)
			}
		}
		return true
	})
}

// freeWorkTrees makes a root writable that is a work tree inside an agent's settings
// folder, where some agents keep theirs. A rule of the user's own still holds.
func (s *survey) freeWorkTrees() {
	for _, r := range s.workspace.roots {
		var above []string
		for _, a := range s.anchors {
			if a.Mark == pathguard.Protected && sys.Within(r.Real, a.Path) {
				above = append(above, a.Origin)
			}
		}
		isUsers := func(origin string) bool {
			return !slices.ContainsFunc(s.policy.Protected, func(entry policy.Entry) bool { return entry.Preset && entry.Origin == origin })
		}
		if len(above) > 0 && !slices.ContainsFunc(above, isUsers) && s.exists(r.Real+"/.git") {
			s.anchor(pathguard.Unprotected, r.Real, r.origin)
		}
	}
}
