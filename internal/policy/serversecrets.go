package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"supervisor/internal/hostrule"
)

// notAToken accepts a secret's name. Many tokens would pass for one, and a name is shown.
func notAToken(name string) error {
	const shortestToken = 20
	isStart := func(prefix Entry) bool { return strings.HasPrefix(name, prefix.Value) }
	if len(name) >= shortestToken && slices.ContainsFunc(parsedDefault.TokenPrefixes, isStart) {
		return errors.New(`this looks like a token; store it with "supervisor secret set NAME", and write that name here`)
	}
	return secretsName(name)
}

// addSecret reads [VARIABLE=]NAME[@HOST[:PORT]].
//
// Precondition: Env is filled.
func (s *Server) addSecret(written string) error {
	names, host, hasHost := strings.Cut(written, "@")
	variable, name, isRenamed := strings.Cut(names, "=")
	if !isRenamed {
		name = variable
	}
	if err := cmp.Or(notAToken(variable), notAToken(name), secretUse(name+written[len(names):])); err != nil {
		return err
	}
	if slices.ContainsFunc(s.Env, func(set string) bool { return strings.HasPrefix(set, variable+"=") }) {
		return fmt.Errorf("env sets %s too; keep one", variable)
	}
	i := slices.IndexFunc(s.Secrets, func(known ServerSecret) bool { return known.Variable == variable })
	if i < 0 {
		i, s.Secrets = len(s.Secrets), append(s.Secrets, ServerSecret{Variable: variable, Name: name})
	} else if known := s.Secrets[i]; known.Name != name || !hasHost || len(known.Hosts) == 0 {
		return fmt.Errorf("%s is given twice; repeat a secret only to name a further host", variable)
	}
	if hasHost {
		s.Secrets[i].Hosts = append(s.Secrets[i].Hosts, host)
	}
	return nil
}

// SecretsOf returns what a server's start has to fetch: its secrets, or the token of a remote one.
func (p *Policy) SecretsOf(s *Server) (all []Secret, err error) {
	wanted := s.Secrets
	if s.Token.Name != "" {
		wanted = []ServerSecret{s.Token}
	}
	for _, w := range wanted {
		secret := Secret{Name: w.Name, Variable: cmp.Or(w.Variable, w.Name), Source: w.Source, Optional: w.Optional, StoredBy: w.StoredBy, Origin: s.Origin}
		if err := p.CheckSecretName(secret.Variable); err != nil {
			return nil, fmt.Errorf("%s: %w", s.Origin, err)
		}
		if secret.Source.Kind == "" {
			secret.Source = p.SourceOf(w.Name)
		}
		for _, host := range w.Hosts {
			rule, err := hostrule.ParseAllow(host, s.Origin)
			if err != nil {
				return nil, fmt.Errorf("%s: the host of %s: %w", s.Origin, w.Name, err)
			}
			secret.Hosts = append(secret.Hosts, rule)
		}
		all = append(all, secret)
	}
	return all, nil
}

// IsToken reports whether a variable or a header that a person wrote out seems to hold a credential.
func (p *Policy) IsToken(name, value string) bool {
	return matching(p.TokenNames, name) != nil ||
		slices.ContainsFunc(p.TokenPrefixes, func(prefix Entry) bool { return strings.HasPrefix(value, prefix.Value) })
}
