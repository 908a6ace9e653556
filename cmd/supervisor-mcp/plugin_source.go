package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/cli"
	"supervisor/internal/jail/plan"
	"supervisor/internal/pathguard"
	"supervisor/internal/plugin"
	"supervisor/internal/plugin/gitsource"
	"supervisor/internal/plugin/manage"
	"supervisor/internal/plugin/manifest"
	"supervisor/internal/policy"
)

// packagePath resolves the links above a package, but not the package itself.
func packagePath(source string) (string, error) {
	above, name := filepath.Split(strings.TrimRight(source, "/"))
	if name == "" || name == "." || name == ".." {
		above, name = source, ""
	}
	if !filepath.IsAbs(above) {
		current, err := unix.Getwd()
		if err != nil {
			return "", err
		}
		above = pathguard.AbsoluteFrom(current, cmp.Or(above, "."))
	}
	above, err := filepath.EvalSymlinks(above)
	return filepath.Join(above, name), err
}

// pins are the flags that say which content a source must give.
type pins struct{ revision, digest string }

func (p *pins) flags() []cli.Flag {
	return []cli.Flag{
		{Name: "--rev", Placeholder: "REVISION", Value: &p.revision, Help: "a branch, a tag or a commit's full hash (default: HEAD)"},
		{Name: "--digest", Placeholder: "sha256:HEX", Value: &p.digest, Help: "refuse any other content"},
	}
}

func (c *pluginCall) readSource(source string, pinned pins) (p manage.Package, err error) {
	switch _, absent := os.Lstat(source); {
	case absent != nil && gitsource.IsRemote(source):
		p, err = c.fetch(source, pinned.revision)
	case absent != nil:
		return p, fmt.Errorf("%s: %w; name a file, a folder, a git URL or OWNER/NAME on GitHub", source, errors.Unwrap(absent))
	case pinned.revision != "":
		return p, errors.New("--rev is for a repository; name one on this machine as file:///PATH")
	default:
		if p.Source, err = packagePath(source); err == nil {
			p.Bundle, err = c.reader().Read(p.Source)
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", source, err)
		}
	}
	if err == nil && pinned.digest != "" && p.Digest() != plugin.DigestPrefix+strings.TrimPrefix(strings.ToLower(pinned.digest), plugin.DigestPrefix) {
		err = fmt.Errorf("the content is %s, not that of --digest; check the source and the revision", p.Digest())
	}
	return p, err
}

func (c *pluginCall) fetch(source, revision string) (manage.Package, error) {
	remote, err := gitsource.Parse(source, revision)
	if err != nil {
		return manage.Package{}, err
	}
	m, err := c.manager()
	if err != nil {
		return manage.Package{}, err
	}
	reach := c.setting.Workspace.Reach(c.setting.Host, &policy.Policy{})
	search := reach.SearchPath(os.Getenv("PATH")+":"+plan.DefaultPath, "git")
	ctx, stop := signal.NotifyContext(context.Background(), unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	defer stop()
	p, err := m.Fetch(ctx, gitsource.Git{Path: search, Env: os.Environ()}, remote)
	if err != nil {
		err = fmt.Errorf("%s: %w", remote.URL, err)
	}
	return p, err
}

type validation struct {
	Valid bool   `json:"valid"`
	ID    string `json:"id,omitempty"`
	*plugin.Copy
	// A problem that is not the manifest's has no path.
	Problems manifest.Problems `json:"problems"`
}

func validatePlugin(c *pluginCall, args []string) error {
	var pinned pins
	operands, err := c.parse(args, pinned.flags()...)
	if err != nil {
		return err
	}
	p, err := c.readSource(operands[0], pinned)
	if err == nil {
		signed := map[bool]string{true: "unsigned", false: "signed by " + p.Signer()}[p.Signer() == ""]
		return answer(c, validation{true, p.Manifest.ID, p.Copy(), manifest.Problems{}},
			fmt.Sprintf("%s %s is valid, %s: %s", p.Manifest.ID, p.Manifest.Version, signed, p.Digest()))
	}
	if !c.asJSON {
		failWithLines(err)
		return errInvalid
	}
	problems, ok := errors.AsType[manifest.Problems](err)
	if !ok {
		problems = manifest.Problems{{Message: err.Error()}}
	}
	return cmp.Or(answer(c, validation{Problems: problems}), errInvalid)
}

func importPlugin(c *pluginCall, args []string) error {
	var pinned pins
	m, operands, err := c.open(args, pinned.flags()...)
	if err != nil {
		return err
	}
	p, err := c.readSource(operands[0], pinned)
	if err == nil {
		err = m.Import(p)
	}
	if err != nil {
		return err
	}
	e, err := m.Entry(p.Manifest.ID)
	if err != nil {
		return err
	}
	lines := []string{strings.TrimSuffix(fmt.Sprintf("Imported %s %s, %s, commit %s", e.ID, p.Manifest.Version, p.Digest(), p.Revision), ", commit ")}
	switch {
	case e.Status == manage.Enabled && e.Update == nil:
		return answer(c, e, lines[0], "That is the content that you reviewed, and it stays enabled.")
	case e.Status == manage.Enabled:
		lines = append(lines, "The reviewed "+e.Version+" stays in use until you enable this one.")
	}
	return answer(c, e, append(lines, "Next: "+c.command("review", e.ID))...)
}
