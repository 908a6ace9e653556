package plan

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/gitfile"
	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
	"supervisor/internal/tokenfile"
)

// verbatim stands for a file that cannot hold tokens.
const verbatim tokenfile.Format = 0

// copier puts the user's settings into the jail's home, without their tokens.
type copier struct {
	*survey
	excludes []byte // the user's own patterns for git to ignore
}

func (s *survey) addCopies() {
	c := copier{survey: s}
	for _, entry := range s.policy.Copied {
		if at, ok := s.expand(entry.Value); ok {
			content := c.copy(at, formatOf(at.inJail), entry.Origin, 0)
			if strings.HasSuffix(at.inJail, "/git/ignore") && c.excludes == nil {
				c.excludes = content
			}
		}
	}
	s.addGitExcludes(c.excludes)
	s.keepPnpmStore()
}

func formatOf(file string) tokenfile.Format {
	switch {
	case strings.HasSuffix(file, "gitconfig"), strings.HasSuffix(file, "/git/config"):
		return tokenfile.Git
	case strings.HasSuffix(path.Dir(file), "/git"):
		return verbatim
	case strings.HasSuffix(file, ".xml"):
		return tokenfile.Maven
	}
	return tokenfile.Lines
}

// copy returns what the jail sees of the file, or nil if it does not get it.
func (c *copier) copy(at location, format tokenfile.Format, origin string, depth int) []byte {
	at.inJail = path.Clean(at.inJail)
	if depth > maxIncludeDepth || slices.ContainsFunc(c.files, func(f File) bool { return f.Path == at.inJail }) {
		return nil
	}
	// When a dotfiles repository is the workspace, the host still obeys this file.
	if format != verbatim {
		c.anchor(pathguard.Protected, at.onHost, origin)
	}
	route, err := c.host.follow(at.onHost)
	_, linked := c.workspace.linkInside(route)
	_, hidden := c.hiddenBy(route.Real)
	if err != nil || linked || hidden {
		return nil
	}
	if format == tokenfile.Git {
		c.anchor(pathguard.GitConfig, route.Real, origin)
	} else if format == tokenfile.Lines && len(route.Links) > 0 {
		c.anchor(pathguard.LineTokens, route.Real, origin)
	}
	content, err := sys.ReadFile(unix.AT_FDCWD, route.Real, unix.RESOLVE_NO_SYMLINKS, maxSmallFile)
	if err != nil {
		return nil
	}
	if content, err = c.withoutTokens(at.inJail, format, content); err != nil {
		c.warnings = append(c.warnings, fmt.Sprintf("%s is left out of the jail, because its tokens cannot be found: %v", at.onHost, err))
		return nil
	}
	c.files = append(c.files, File{Path: at.inJail, Content: content})
	if format == tokenfile.Git && !c.workspace.holds(route.Real) {
		c.copyNamedFiles(at, content, origin, depth+1)
	}
	return content
}

func (c *copier) withoutTokens(file string, format tokenfile.Format, content []byte) ([]byte, error) {
	keys := c.policy.LineTokenKeys
	switch {
	case format == verbatim:
		return content, nil
	case format == tokenfile.Git:
		keys = c.policy.GitTokenKeys
	case strings.HasSuffix(file, ".toml"):
		var err error
		if content, err = withoutTables(content, c.policy.TokenTables.Values()); err != nil {
			return nil, err
		}
	}
	view, _, err := tokenfile.View(format, keys.Values(), content)
	return view, err
}

// copyNamedFiles copies the files that one of the user's git configs refers to.
func (c *copier) copyNamedFiles(config location, content []byte, origin string, depth int) {
	entries, _ := gitfile.ParseConfig(content) // it has just been parsed for its tokens
	for _, entry := range entries {
		at := location{c.gitPath(path.Dir(config.onHost), entry.Value), c.gitPath(path.Dir(config.inJail), entry.Value)}
		switch {
		case isInclude(entry):
			c.copy(at, tokenfile.Git, origin, depth)
		case entry.Value != "" && slices.Contains(c.policy.GitNamedFiles.Values(), entry.Key()):
			if named := c.copy(at, verbatim, origin, depth); entry.Key() == "core.excludesfile" && named != nil {
				c.excludes = bytes.Clone(named)
			}
		default:
			c.noteSSHFile(entry.Key(), entry.Value)
		}
	}
}
