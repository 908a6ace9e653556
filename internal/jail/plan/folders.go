package plan

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/sys"
)

func (s *survey) addOwnFolders() {
	private := func(absolute, origin string, mode uint32) {
		route, err := s.host.follow(absolute)
		s.addAliases(route)
		area := pathguard.Area{Path: route.Real, Zone: pathguard.Private, Origin: origin, Temporary: mode&unix.S_ISVTX != 0}
		s.grants = append(s.grants, grant{Area: area, mode: mode, absent: err != nil})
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
		s.unfollowed = append(s.unfollowed, route)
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
		// A detour proves what a folder is, before the jail sees its files. One without files needs no proof.
		hasNoProof := err != nil && strings.Contains(entry.Value, "..")
		if hasNoProof {
			route, err = s.host.follow(path.Clean(at.onHost))
		}
		_, linked := s.workspace.linkInside(route)
		_, hidden := s.hiddenBy(route.Real)
		_, holdsHome := s.homeIn(route.Real)
		if !ok || linked || hidden || holdsHome || isKernelPath(route.Real) || (hasNoProof && !isUnused(route.Real)) {
			continue
		}
		cache := grant{Area: pathguard.Area{Path: path.Clean(at.inJail), Zone: pathguard.Cache, Origin: entry.Origin}, absent: err != nil}
		if !sys.Within(cache.Path, s.home) {
			cache.Path = route.Real
			s.addAliases(route)
		}
		if overHost && err == nil && route.IsDir && !hasNoProof {
			cache.source = route.Real
		}
		s.grants = append(s.grants, cache)
	}
}

// isUnused reports whether a cache at a real path would cover nothing, of the host's or of the supervisor's.
func isUnused(resolved string) bool {
	isEmpty := true
	err := sys.EachEntry(unix.AT_FDCWD, resolved, func(string, uint8) bool {
		isEmpty = false
		return false
	})
	return isEmpty && (err == nil || errors.Is(err, unix.ENOENT)) &&
		!slices.ContainsFunc(reserved[:], func(own string) bool { return sys.Within(resolved, own) || sys.Within(own, resolved) })
}
