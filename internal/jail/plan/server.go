package plan

import (
	"fmt"
	"slices"

	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/sys"
)

// narrow leaves an MCP server what it may have of the workspace. The survey has gone over the whole
// of it, so each guard of the shell's jail is in place, and no toolchain was taken from inside it.
func (s *survey) narrow(shell *Workspace) error {
	server := s.policy.Server
	if server == nil {
		return nil
	}
	s.warnings = nil // the shell's plan has them
	var closed []string
	kept := make([]grant, 0, len(s.grants))
	for _, g := range s.grants {
		access := s.accessTo(g, shell)
		if access == policy.NoAccess {
			closed = append(closed, g.Path)
			continue
		} else if access == policy.ReadAccess && g.Zone == pathguard.Root {
			g.Zone, g.Origin = pathguard.ReadOnly, server.Origin
		}
		kept = append(kept, g)
	}
	s.grants = kept
	s.addReadableInRoots()
	if err := s.addOwn(server.OwnFiles, pathguard.ReadOnly); err != nil {
		return err
	}
	dataZone := pathguard.Root
	if server.OwnDataReadOnly {
		dataZone = pathguard.ReadOnly
	}
	if err := s.addOwn(server.OwnData, dataZone); err != nil {
		return err
	}
	for _, folder := range closed {
		s.close(folder, shell)
	}
	s.workspace.history = shell.history.of(server)
	return s.checkWorkdir(serverWorkdir(s.host, shell, server))
}

// checkWorkdir leaves the folders of an image to its init.
func (s *survey) checkWorkdir(folder string) error {
	server := s.policy.Server
	route, err := s.host.follow(folder)
	isGranted := slices.ContainsFunc(s.grants, func(g grant) bool {
		return g.Path == folder || (sys.Within(folder, g.Path) && g.Zone != pathguard.Private)
	})
	if folder == "" || s.workspace.Backend == Container || (err == nil && route.IsDir && isGranted) {
		return nil
	}
	return fmt.Errorf("%s: the server's jail has no %s to start in; correct its cwd, or give it that folder with workspace, readable or writable",
		server.Origin, folder)
}

// accessTo returns how much of a grant the server keeps.
func (s *survey) accessTo(g grant, shell *Workspace) policy.Access {
	server := s.policy.Server
	isRoot := func(r root) bool { return r.Real == g.Path }
	switch isNamed := slices.ContainsFunc(s.workspace.roots[len(shell.roots):], isRoot); {
	case isNamed, g.Zone != pathguard.Root && g.Zone != pathguard.ReadOnly:
		return policy.WriteAccess
	case slices.ContainsFunc(shell.roots, isRoot):
		return server.Workspace
	case slices.Contains(s.repositories, g.Path): // a git folder outside the roots
		return min(server.Workspace, server.Git)
	case g.Origin == repositoryOrigin:
		return server.Workspace
	}
	return policy.WriteAccess
}

// addReadableInRoots grants what addReadable took for granted already.
func (s *survey) addReadableInRoots() {
	for _, entry := range s.policy.Readable {
		at, ok := s.expand(entry.Value)
		route, err := s.host.follow(at.onHost)
		_, hidden := s.hiddenBy(route.Real)
		_, linked := s.workspace.linkInside(route)
		if !entry.Preset && ok && err == nil && s.workspace.holds(route.Real) && !hidden && !linked {
			s.grants = append(s.grants, grant{Area: pathguard.Area{Path: route.Real, Zone: pathguard.ReadOnly, Origin: entry.Origin}})
		}
	}
}

// addOwn grants a folder of the server's own, though a preset hides what lies around it.
func (s *survey) addOwn(folder string, zone pathguard.Zone) error {
	if folder == "" {
		return nil
	}
	origin := s.policy.Server.Origin
	route, err := s.host.follow(folder)
	if link, linked := s.workspace.linkInside(route); linked {
		return fmt.Errorf("%s: %s leads through the link %s, which a jailed process could have made; remove it", origin, folder, link)
	} else if err != nil {
		return fmt.Errorf("%s: %s: %w; restore that folder", origin, folder, err)
	}
	for _, anchor := range s.hidden {
		isPreset := slices.ContainsFunc(s.policy.Hidden, func(e policy.Entry) bool { return e.Preset && e.Origin == anchor.Origin })
		if sys.Within(route.Real, anchor.Path) && !isPreset {
			return fmt.Errorf("%s: %s is hidden by %s; narrow that rule", origin, folder, anchor.Origin)
		}
	}
	s.addAliases(route)
	s.grants = append(s.grants, grant{Area: pathguard.Area{Path: route.Real, Zone: zone, Origin: origin}})
	s.unhide(route.Real)
	return nil
}

// unhide leaves the folders above to the broker, since a mask would cover this one too.
func (s *survey) unhide(resolved string) {
	s.anchors = append(s.anchors, pathguard.Anchor{Path: resolved, Mark: pathguard.Unhidden})
	s.masks = slices.DeleteFunc(s.masks, func(mask string) bool { return sys.Within(resolved, mask) })
}

// close hides a part of the workspace that a system folder would show, as /opt or /usr/src does.
// What the server is given by name stays open.
func (s *survey) close(folder string, shell *Workspace) {
	server := s.policy.Server
	var inside []string
	for _, g := range s.grants {
		switch isGiven := g.Origin == server.Origin || g.Zone == pathguard.Root || (server.Workspace != policy.NoAccess && shell.holds(g.Path)); {
		case isGiven && sys.Within(folder, g.Path):
			return
		case isGiven && sys.Within(g.Path, folder):
			inside = append(inside, g.Path)
		}
	}
	s.anchors = append(s.anchors, pathguard.Anchor{Path: folder, Mark: pathguard.Hidden, Origin: server.Origin})
	s.masks = append(s.masks, folder)
	for _, given := range inside {
		s.unhide(given)
	}
	if len(inside) == 0 {
		s.tops = slices.DeleteFunc(s.tops, func(top string) bool { return top == folder })
	}
}
