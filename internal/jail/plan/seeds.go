package plan

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/configfile"
	"supervisor/internal/policy"
	"supervisor/internal/sys"
)

// These bound one entry of guest.seeds. The count also ends a loop of links.
const (
	maxSeedNames = 5000
	maxSeedBytes = 32 << 20
)

// A seed is a file of the host's that a guest's state starts with.
type seed struct {
	File
	mode uint32
}

type seeder struct {
	*survey
	found        []seed
	names, bytes int
}

// addSeeds collects the seeds in one folder of state.
func (s *survey) addSeeds(inHome, onHost, inStore string) {
	for _, entry := range s.policy.GuestSeeds {
		rest, ok := strings.CutPrefix(entry.Value, "~/"+inHome+"/")
		if !ok {
			continue
		}
		c, from := seeder{survey: s}, path.Join(onHost, rest)
		err := c.walk(from, path.Join(inStore, rest))
		if extension := path.Ext(rest); err == nil && len(c.found) == 1 && slices.Contains([]string{".json", ".jsonc", ".toml"}, extension) {
			c.found[0].Content, err = configfile.Only(configfile.FormatOf(rest), c.found[0].Content, s.policy.GuestSeedKeys.Values())
		}
		if err != nil {
			s.warnings = append(s.warnings, fmt.Sprintf("%s is left out of the jail: %v", from, err))
		} else {
			s.guest.seeds = append(s.guest.seeds, c.found...)
		}
	}
}

// walk skips what is missing, what the jail may not read, and what a jail could have pointed elsewhere.
func (c *seeder) walk(from, to string) error {
	route, missing := c.host.follow(from)
	_, linked := c.workspace.linkInside(route)
	_, hidden := c.hiddenBy(route.Real)
	_, holdsHome := c.homeIn(route.Real)
	if c.names++; c.names > maxSeedNames {
		return fmt.Errorf("it holds more than %d names", maxSeedNames)
	}
	switch {
	case missing != nil || linked || hidden || holdsHome || isKernelPath(route.Real) || isSecretName(c.policy, from) || isSecretName(c.policy, route.Real):
	case route.IsDir:
		for _, name := range sys.Names(unix.AT_FDCWD, route.Real) {
			// Dot files, such as .git/config and .npmrc, are where tokens lie.
			if name[0] == '.' {
				continue
			} else if err := c.walk(route.Real+"/"+name, to+"/"+name); err != nil {
				return err
			}
		}
	case route.Mode&unix.S_IFMT == unix.S_IFREG:
		content, err := sys.ReadFile(unix.AT_FDCWD, route.Real, unix.RESOLVE_NO_SYMLINKS, maxSeedBytes-c.bytes)
		if err != nil {
			return fmt.Errorf("%s: %w", route.Real, err)
		}
		c.found, c.bytes = append(c.found, seed{File{to, content}, 0o600 | route.Mode&0o100}), c.bytes+len(content)
	}
	return nil
}

// IsSecretName reports whether a file has the name of a secret file.
func (p *Plan) IsSecretName(file string) bool { return isSecretName(p.policy, file) }

func isSecretName(pol *policy.Policy, file string) bool {
	names := func(pattern policy.Entry) bool {
		matches, _ := path.Match(strings.ToLower(pattern.Value), strings.ToLower(path.Base(file))) // the parser has checked it
		return matches
	}
	return slices.ContainsFunc(pol.SecretNames, names) && !slices.ContainsFunc(pol.Templates, names)
}
