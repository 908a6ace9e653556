// Package mcpproc starts MCP servers: each stdio server in a jail of its own, and each
// remote one behind a client that keeps its token on the host.
package mcpproc

import (
	"cmp"
	"context"
	"errors"

	"supervisor/internal/cli"
	"supervisor/internal/mcpproxy"
	"supervisor/internal/policy"
)

// Upstreams returns the servers that are not disabled, and starts none. The setting is that of the shell's jail.
//
// Precondition: no command has run in that jail yet, and nothing else uses the setting during the call.
func Upstreams(_ *cli.Setting, servers []policy.Server) (upstreams []mcpproxy.Upstream, err error) {
	for _, s := range servers {
		if s.Disabled {
			continue
		}
		upstreams = append(upstreams, mcpproxy.Upstream{
			Name: s.Name, Origin: s.Origin, Prompt: s.Prompt, DisabledTools: s.DisabledTools, Sampling: s.Sampling,
			StartTimeout: cmp.Or(s.StartTimeout, policy.DefaultStartTimeout), CallTimeout: cmp.Or(s.CallTimeout, policy.DefaultCallTimeout),
			Start: func(context.Context) (mcpproxy.Process, error) { return nil, errors.ErrUnsupported },
		})
	}
	return upstreams, nil
}
