package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"supervisor/internal/text"
)

// The presets that a server's jail gets besides the default.
const (
	serverPreset  = "groups/servers"
	cachedPreset  = "groups/servers-cached"
	offlinePreset = "groups/servers-offline"
)

func (p *Policy) serverIndex(name string) int {
	return slices.IndexFunc(p.Servers, func(s Server) bool { return strings.EqualFold(s.Name, name) })
}

// FindServer returns the server of a name.
func (p *Policy) FindServer(name string) (*Server, error) {
	if i := p.serverIndex(name); i >= 0 {
		return &p.Servers[i], nil
	}
	var names []string
	for _, s := range p.Servers {
		names = append(names, s.Name)
	}
	return nil, fmt.Errorf(`no server is named %q%s; "supervisor explain" lists those that apply`, name, text.Suggest(name, names))
}

// admitServers gives each of a file's servers its identity, and drops those that would take the place of the user's own.
// The rules that the user wrote for that server's tools would otherwise hold for another program.
func (l *loader) admitServers(file source, absolute string, clauses []clause) []clause {
	return slices.DeleteFunc(clauses, func(c clause) bool {
		if c.server == nil {
			return false
		}
		c.server.Identity = absolute + "\x00" + c.name
		own := slices.IndexFunc(l.personsServers, func(s *Server) bool { return strings.EqualFold(s.Name, c.name) })
		if file.standing >= personal {
			l.personsServers = append(l.personsServers, c.server)
		} else if own >= 0 {
			l.warn("%s: this server is ignored, since your own at %s has its name; rename one", c.origin, l.personsServers[own].Origin)
			return true
		}
		return false
	})
}

// addServer replaces one of that name whole, so that no secret goes to another's program.
func (l *loader) addServer(s *Server) {
	if i := l.policy.serverIndex(s.Name); i >= 0 {
		l.policy.Servers[i] = *s
	} else {
		l.policy.Servers = append(l.policy.Servers, *s)
	}
}

// checkServers finds the faults that only all layers together show.
func (l *loader) checkServers() error {
	for i := range l.policy.Servers {
		wanted, err := l.policy.SecretsOf(&l.policy.Servers[i])
		if err != nil {
			return err
		}
		for _, secret := range wanted {
			if err := l.checkSource(secret); err != nil {
				return fmt.Errorf("%s: %w", secret.Origin, err)
			}
		}
	}
	return nil
}

// ForServer returns the policy of one server's jail.
//
// Invariant: it has all that p denies, and of what p opens only the system's folders and the way to the company's
// proxy. Checked by TestAServerGetsWhatTheShellIsDeniedAndNothingThatItIsGiven.
func (p *Policy) ForServer(s *Server) (_ *Policy, err error) {
	start := parsedDefault
	for i := range schema {
		if k := &schema[i]; k.tightens || k.serversToo {
			*k.list(&start) = slices.Clip(*k.list(p))
		}
	}
	start.Server, start.PassEnv, start.ProgramFolders = s, nil, nil
	start.Layers, start.Files, start.Limits = slices.Clip(p.Layers), slices.Clip(p.Files), p.Limits.OfJail()
	start.SecretSources, start.Calls.Agent = p.SecretSources, p.Calls.Agent
	start.Settings = slices.Concat(
		only(parsedDefault.Settings, keyProxyEnv), only(p.Settings, keyDenyHosts, keyProxy, keyNoProxy, keyAuthorities, keySystemAuthorities))
	if start.Secrets, err = p.SecretsOf(s); err != nil {
		return nil, err
	}
	l := newLoader(Sources{}, start)
	err = l.preset(serverPreset)
	if !slices.ContainsFunc(s.Hosts, func(host string) bool { return strings.HasPrefix(host, "@") }) {
		err = cmp.Or(err, l.preset(cachedPreset))
	}
	if len(s.Hosts) == 0 {
		err = cmp.Or(err, l.preset(offlinePreset))
	}
	if err = cmp.Or(err, l.networkFlag(s.Origin, keyAllowHosts, s.Hosts), l.network()); err != nil {
		return nil, err
	}
	pol := l.policy
	pol.Settings = l.settings.sorted()
	pol.Readable, pol.Writable = s.added(pol.Readable, s.Readable), s.added(pol.Writable, s.Writable)
	return pol, nil
}

func only(settings []Setting, keys ...string) []Setting {
	return slices.DeleteFunc(slices.Clone(settings), func(s Setting) bool { return !slices.Contains(keys, s.Key) })
}

func (s *Server) added(list List, values []string) List {
	for _, value := range values {
		list = append(list, Entry{Value: value, Origin: s.Origin})
	}
	return list
}
