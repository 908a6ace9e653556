// Package gitsource takes a package from one commit of a git repository. It makes no
// checkout, so no hook, filter, attribute or submodule has any effect.
package gitsource

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"supervisor/internal/hostrule"
)

// Remote is a repository that needs no credentials, and a branch, tag or commit in it.
type Remote struct {
	URL, Revision string
	scheme        string
}

func matches(pattern, s string) bool { return regexp.MustCompile(pattern).MatchString(s) }

// IsRemote reports whether a source that is no existing path could name a repository.
func IsRemote(source string) bool {
	return strings.Contains(source, "://") || matches(`^[^/]+@[^/]+:`, source) || isGitHub(source)
}

func isGitHub(source string) bool {
	return matches(`^[A-Za-z0-9][A-Za-z0-9-]*/[A-Za-z0-9._-]*[A-Za-z0-9_-](#.*)?$`, source) && !strings.HasSuffix(source, ".json")
}

// Parse reads URL or OWNER/NAME, either with an optional #REVISION. Its errors do not quote the source, which may hold a token.
func Parse(source, revision string) (Remote, error) {
	address, inline, hasInline := strings.Cut(source, "#")
	switch {
	case hasInline && revision != "":
		return Remote{}, errors.New("the revision is given twice; keep #REVISION or --rev")
	case hasInline:
		revision = inline
	case revision == "":
		revision = "HEAD"
	}
	if !matches(`^[A-Za-z0-9_][A-Za-z0-9._/+@-]{0,254}$`, revision) {
		return Remote{}, errors.New("the revision is not valid; give a branch, a tag or a commit's full hash")
	}
	if isGitHub(address) {
		address = "https://github.com/" + strings.TrimSuffix(address, ".git") + ".git"
	}
	parsed, err := url.Parse(address)
	switch {
	case err != nil || !matches(`^(https?://[^/]|file:///)`, address):
		return Remote{}, errors.New("a repository is named by an https:// or file:/// URL, or as OWNER/NAME on GitHub; clone any other yourself, and import that folder")
	case parsed.User != nil || strings.Contains(address, "?"):
		return Remote{}, errors.New("the URL holds credentials or a query; clone a private repository yourself, and import that folder")
	case parsed.Scheme == "http" && !hostrule.IsLoopback(parsed.Hostname()):
		return Remote{}, fmt.Errorf("anyone on the way could change what comes from %s over http; use https", parsed.Hostname())
	}
	return Remote{address, revision, parsed.Scheme}, nil
}
