package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"supervisor/internal/audit"
	"supervisor/internal/jail/plan"
	"supervisor/internal/network"
	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/secrets"
	"supervisor/internal/sys"
)

// PinSibling holds supervisor-mcp, from beside this program, for "run" to start as its proxy.
func (s *Setting) PinSibling(p *plan.Plan) network.Program {
	path := s.Host.Real(KeyringHelper())
	program := network.PinProgram(path)
	program.InReach = slices.ContainsFunc(p.Rules.Areas, func(a pathguard.Area) bool { return a.Zone == pathguard.Root && sys.Within(path, a.Path) })
	return program
}

// Equip gives a planned jail its secrets and its proxy. inherit lets the user's shell name an
// upstream proxy. An MCP client may have filled the environment from the project's .env instead.
//
// Precondition: Launch has returned the plan, and Build is still to come.
func (s *Setting) Equip(p *plan.Plan, used []secrets.Secret, carrier network.Program, inherit bool) (*network.Network, error) {
	pol := &s.policy.Network
	c := network.Config{
		Program: carrier, Policy: s.policy, Secrets: used,
		Upstream: pol.Proxy.Value, NoProxy: pol.NoProxy.Values(), Authorities: pol.Authorities.Values(),
	}
	hasHosts := len(network.Rules(s.policy).Allow) > 0
	if name, proxy := s.inherited("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"); proxy != "" && pol.Proxy.Origin == "" {
		if !strings.Contains(proxy, "://") {
			proxy = "http://" + proxy
		}
		_, exceptions := s.inherited("no_proxy", "NO_PROXY")
		switch _, err := policy.ParseProxy(proxy); {
		case inherit && err == nil:
			c.Upstream, c.NoProxy = proxy, append(c.NoProxy, strings.FieldsFunc(exceptions, func(r rune) bool { return r == ',' || r == ' ' })...)
		case inherit && hasHosts:
			return nil, fmt.Errorf("%s: %w; correct it, or set network.proxy in your config", name, err)
		case hasHosts:
			Say(name + ` is ignored, since a project could have set it; set network.proxy in your config, to "" for none`)
		}
	}
	if _, file := s.inherited("SSL_CERT_FILE"); inherit && hasHosts && filepath.IsAbs(file) && !s.Workspace.Reach(s.Host, s.policy).Covers(file) {
		c.InheritedAuthorities = file
	}
	if err := s.CheckAuthorities(); err != nil {
		return nil, err
	}
	for _, secret := range used {
		p.AddVariables(secret.Name + "=" + cmp.Or(secret.Placeholder, secret.Value.Reveal()))
		if secret.Placeholder != "" {
			p.Rules.StandInValues = append(p.Rules.StandInValues, secret.Name+"="+secret.Placeholder)
		}
	}
	return network.Prepare(c, p)
}

// CheckAuthorities refuses a file of certificates that a jail could have written.
//
// Precondition: Policy has succeeded.
func (s *Setting) CheckAuthorities() error {
	for _, file := range s.policy.Network.Authorities {
		if s.Workspace.Reach(s.Host, s.policy).Covers(file.Value) {
			return fmt.Errorf("%s: a jailed process could have written %s, and could then pose as any host; move it out of the workspace", file.Origin, file.Value)
		}
	}
	return nil
}

// inherited returns the first of the variables that has a value.
func (s *Setting) inherited(names ...string) (name, value string) {
	for _, name := range names {
		if value := s.Host.Getenv(name); value != "" {
			return name, value
		}
	}
	return "", ""
}

// NetworkHooks returns hooks that log what is allowed, and that leave the rest to the arguments.
func (j *Journal) NetworkHooks(grants func() []policy.Grant, refused func(*pathguard.Refusal) string, say func(string)) network.Hooks {
	return network.Hooks{
		Grants: grants, Refused: refused,
		Connected: func(target, origin string) { j.grant("host", target, origin) },
		Seen: func(seen network.Seen) {
			if seen.Swapped {
				j.grant("secret", seen.Secret+"@"+seen.Target.String(), "the proxy")
			} else {
				j.refusal(audit.Refusal{Op: "swap", Path: seen.Secret + "@" + seen.Target.String(), Rule: "not-swapped"})
			}
		},
		Failed: func(err error) { say(err.Error()) },
	}
}
