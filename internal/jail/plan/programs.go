package plan

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/sys"
)

const pathOrigin = "PATH"

// addPrograms makes readable what PATH leads to. It follows no link in a root: the jail
// could have made it lead anywhere.
func (s *survey) addPrograms() {
	for _, entry := range s.policy.ProgramFolders {
		if at, ok := s.expand(entry.Value); ok && s.exists(at.onHost) {
			s.addPrefix(at.onHost, entry.Origin)
			if route, _ := s.host.follow(at.onHost); s.workspace.holds(route.Real) {
				s.addLinkedPrograms(route.Real) // grants nothing there, but says so
			}
		}
	}
	var seen []string
	for folder := range strings.SplitSeq(s.host.Getenv("PATH"), ":") {
		if !path.IsAbs(folder) {
			continue
		}
		route, err := s.grantReadable(pathguard.ReadOnly, folder, pathOrigin)
		if err != nil || s.workspace.holds(route.Real) || slices.Contains(seen, route.Real) || s.listed(s.policy.PackagedFolders, route.Real, sys.Within) {
			continue
		}
		seen = append(seen, route.Real)
		s.addPrefix(folder, pathOrigin)
		s.addLinkedPrograms(route.Real)
	}
	s.warnOfUnfollowed()
}

// warnOfUnfollowed names a program that is missing only because a jail could have made its link.
func (s *survey) warnOfUnfollowed() {
	for _, route := range s.unfollowed {
		if !slices.ContainsFunc(s.grants, func(g grant) bool { return g.Zone != pathguard.Private && sys.Within(route.Real, g.Path) }) {
			link, _ := s.workspace.linkInside(route)
			s.warnings = append(s.warnings, "the link "+link+" is not followed, since a jailed process could have made it; if the jail needs "+
				route.Real+", list its installation under paths.readable in your config")
			return
		}
	}
}

func (s *survey) listed(list policy.List, resolved string, matches func(path, listed string) bool) bool {
	return slices.ContainsFunc(list, func(entry policy.Entry) bool {
		at, ok := s.expand(entry.Value)
		route, _ := s.host.follow(at.onHost) // a missing folder matches by its name
		return ok && matches(resolved, route.Real)
	})
}

// addPrefix adds what the programs in a "bin" folder load from beside it.
func (s *survey) addPrefix(folder, origin string) {
	route, _ := s.host.follow(folder) // the caller has seen it
	prefix := path.Dir(route.Real)
	if name := path.Base(route.Real); (name != "bin" && name != "sbin") || s.isSystem(prefix) ||
		s.workspace.Reaches(s.host, folder) || s.listed(s.policy.SharedPrefixes, prefix, func(a, b string) bool { return a == b }) {
		return
	}
	// Scripts name their neighbours by the path through which they were found.
	if written, err := s.host.follow(path.Dir(path.Clean(folder))); err == nil && written.Real == prefix {
		prefix = path.Dir(path.Clean(folder))
	}
	// What cannot be granted is left out, and the program says what it misses.
	if slices.ContainsFunc(s.policy.PrefixMarkers, func(marker policy.Entry) bool { return s.exists(prefix + "/" + marker.Value) }) {
		_, _ = s.grantReadable(pathguard.ReadOnly, prefix, origin)
		return
	}
	if _, holdsHome := s.homeIn(path.Dir(route.Real)); !holdsHome {
		for _, neighbour := range s.policy.PrefixFolders {
			_, _ = s.grantReadable(pathguard.ReadOnly, prefix+"/"+neighbour.Value, origin)
		}
	}
}

func (s *survey) isSystem(resolved string) bool {
	return slices.ContainsFunc(s.grants, func(g grant) bool { return g.Zone == pathguard.System && sys.Within(resolved, g.Path) })
}

// addLinkedPrograms follows the links in a folder of PATH that lead to programs.
func (s *survey) addLinkedPrograms(folder string) {
	_ = sys.EachEntry(unix.AT_FDCWD, folder, func(name string, kind uint8) bool { // a folder that cannot be listed adds nothing
		if kind != unix.DT_LNK && kind != unix.DT_UNKNOWN {
			return true
		}
		link := folder + "/" + name
		route, err := s.host.follow(link)
		if err != nil || route.Mode&unix.S_IFMT != unix.S_IFREG || route.Mode&0o111 == 0 ||
			(len(route.Links) <= 1 && (path.Dir(route.Real) == folder || s.isSystem(route.Real))) {
			return true
		}
		if _, err := s.grantReadable(pathguard.ReadOnly, link, pathOrigin); err != nil || s.workspace.holds(route.Real) {
			return true
		}
		for _, packages := range s.policy.PackageFolders {
			if before, _, ok := strings.Cut(route.Real, "/"+packages.Value+"/"); ok {
				_, _ = s.grantReadable(pathguard.ReadOnly, before+"/"+packages.Value, pathOrigin)
				return true
			}
		}
		s.addPrefix(path.Dir(route.Real), pathOrigin)
		return true
	})
}
