// Package mcpproc starts MCP servers: each stdio server in a jail of its own, and each
// remote one behind a client that keeps its token on the host.
//
// A stdio server has a warden, a process on the host that builds its jail and holds its secrets and its proxy.
// One that holds a secret is not dumpable, and could then make no further user namespace. The server's standard
// input and output are pipes to "serve" itself, so the warden adds nothing to a call.
package mcpproc

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"supervisor/internal/cli"
	"supervisor/internal/jail/plan"
	"supervisor/internal/mcpproxy"
	"supervisor/internal/policy"
)

// Upstreams returns the servers that are not disabled, and starts none. The setting is that of the shell's jail.
//
// Precondition: no command has run in that jail yet, and nothing else uses the setting during the call.
func Upstreams(setting *cli.Setting, servers []policy.Server) (upstreams []mcpproxy.Upstream, err error) {
	from := workspace{Options: setting.Options(), Roots: setting.Workspace.Roots(), Identity: setting.Workspace.Identity}
	var program *cli.Program
	for _, s := range servers {
		if s.Disabled {
			continue
		}
		u := describe(&s, from.Roots)
		if s.URL != "" {
			u.Connect = func(ctx context.Context) (*mcpproxy.Remote, error) { return connect(ctx, &from, &s) }
		} else {
			if program == nil {
				if program, err = pinMainProgram(); err != nil {
					return nil, err
				}
			}
			u.Start = func(ctx context.Context) (mcpproxy.Process, error) { return start(ctx, program, &order{from, s}) }
		}
		upstreams = append(upstreams, u)
	}
	return upstreams, nil
}

func pinMainProgram() (*cli.Program, error) {
	path, err := cli.Sibling(cli.MainProgram)
	if err != nil {
		return nil, err
	}
	return cli.PinProgram(path)
}

func describe(s *policy.Server, roots []string) mcpproxy.Upstream {
	address, _, _ := strings.Cut(s.URL, "?")
	declared := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q %q", cmp.Or(s.Identity, s.Origin), s.Name, s.Command, s.OwnFiles, s.Image, address))
	u := mcpproxy.Upstream{
		Name: s.Name, Origin: s.Origin, Identity: fmt.Sprintf("%x", declared), Prompt: s.Prompt, DisabledTools: s.DisabledTools, Sampling: s.Sampling,
		StartTimeout: cmp.Or(s.StartTimeout, policy.DefaultStartTimeout), CallTimeout: cmp.Or(s.CallTimeout, policy.DefaultCallTimeout),
	}
	if s.Workspace != policy.NoAccess {
		u.Roots = roots
	}
	return u
}

// A workspace is that of "serve", as it was at its start.
type workspace struct {
	Options  cli.Options
	Roots    []string
	Identity plan.Identity
}

// find reads the deny rules and the secrets' sources as they are now. A root may lie in another, so each must lead where it did.
func (w *workspace) find() (*cli.Setting, *policy.Policy, error) {
	setting, err := w.Options.Find()
	if err != nil {
		return nil, nil, err
	} else if !slices.Equal(setting.Workspace.Roots(), w.Roots) || setting.Workspace.Identity != w.Identity {
		return nil, nil, errors.New("a folder of the workspace has moved or changed hands")
	}
	pol, err := setting.Policy()
	return setting, pol, err
}
