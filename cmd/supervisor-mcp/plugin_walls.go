package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/plan"
	"supervisor/internal/pathguard"
	"supervisor/internal/plugin/bundle"
	"supervisor/internal/policy"
	"supervisor/internal/sys"
	"supervisor/internal/tokenfile"
)

// reader reads the policy when it first needs it, so that a broken config cannot keep a plugin from being disabled.
func (c *pluginCall) reader() bundle.Reader {
	found := sync.OnceValues(c.findWalls)
	return bundle.Reader{
		CheckVariable: func(name string) error {
			pol, err := c.setting.Policy()
			if err != nil {
				return err
			}
			return pol.CheckSecretName(name)
		},
		Guard: func(absolute string, data []byte) error {
			w, err := found()
			if err != nil {
				return fmt.Errorf("cannot be checked against the walls: %w", err)
			}
			return w.check(absolute, data)
		},
	}
}

// packageWalls keep out of a package what a jail could not read, since a plugin's servers read their copy.
type packageWalls struct {
	guard *pathguard.Guard
	spec  pathguard.Spec
}

func (c *pluginCall) findWalls() (packageWalls, error) {
	pol, err := c.setting.Policy()
	if err != nil {
		return packageWalls{}, err
	}
	p, err := plan.Compile(c.setting.Host, c.setting.Workspace, pol)
	if err != nil {
		p, err = planWithoutWorkspace(c.setting.Host, pol)
	}
	if err != nil {
		return packageWalls{}, err
	}
	// A package may lie anywhere, and is judged as it would be in a root.
	spec := p.HostRules()
	spec.Areas = []pathguard.Area{{Path: "/", Zone: pathguard.Root}}
	guard, err := pathguard.New(spec, nil)
	if err != nil {
		return packageWalls{}, err
	}
	return packageWalls{guard.In(pathguard.Mode{Tool: "read_file"}, nil), spec}, nil
}

// planWithoutWorkspace is for a working directory that no jail can have, such as the home folder.
func planWithoutWorkspace(host *plan.Host, pol *policy.Policy) (*plan.Plan, error) {
	empty, err := os.MkdirTemp("", "supervisor-")
	if err != nil {
		return nil, err
	}
	defer sys.RemoveTree(unix.AT_FDCWD, empty)
	workspace, err := plan.FindWorkspace(host, empty, nil)
	if err != nil {
		return nil, err
	}
	return plan.Compile(host, workspace, pol)
}

func (w packageWalls) check(absolute string, data []byte) error {
	_, v, err := w.guard.Explain(pathguard.Read, absolute)
	switch {
	case err != nil:
		return bundle.ErrChanging
	case w.guard.Rules().IsSecretName(filepath.Base(absolute)) || v.Rule == pathguard.RuleSecret || v.Rule == pathguard.RuleStandIn:
		return errors.New(`is a secret file; move it out of the package, and give values with "supervisor plugin configure"`)
	case v.Effect == pathguard.Deny && (v.Rule == pathguard.RuleHidden || v.Rule == pathguard.RuleDenylist):
		return fmt.Errorf("is closed to jails (%s); move it out of the package", v.Origin)
	case v.Effect == pathguard.Filter || v.Effect == pathguard.Check:
		_, inLines, err := tokenfile.View(tokenfile.Lines, w.spec.LineTokenKeys, data)
		_, inGit, _ := tokenfile.View(tokenfile.Git, w.spec.GitTokenKeys, data) // it need not be in git's syntax
		if inLines || inGit || err != nil {
			return errors.New("holds a token; take that out, or move the file out of the package")
		}
	}
	return nil
}
