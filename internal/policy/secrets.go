package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"supervisor/internal/hostrule"
)

// Secret is one that the jail is to get.
type Secret struct {
	Name string
	// Variable is what the jail calls it, if that is not Name.
	Variable string
	// Optional lets the jail start without it if its source has no such entry.
	Optional bool
	// StoredBy is the command that stores it, if that is not "supervisor secret set".
	StoredBy string
	// Hosts are where it works. With none, the jail gets the value itself.
	Hosts  []hostrule.Rule
	Source SecretSource
	// Origin is the first place that asked for it.
	Origin string
}

// CheckSecretName refuses what can be no secret's name under this policy.
func (p *Policy) CheckSecretName(name string) error {
	if err := secretsName(name); err != nil {
		return err
	}
	for _, entry := range p.ReservedEnv {
		if NamesVariable(entry.Value, name) {
			return fmt.Errorf("%s decides how programs start, or is set by the jail (%s); choose another name", name, entry.Origin)
		}
	}
	return nil
}

// NamesVariable reports whether pattern is the name, or its start followed by "*".
func NamesVariable(pattern, name string) bool {
	prefix, wild := strings.CutSuffix(pattern, "*")
	return name == pattern || (wild && strings.HasPrefix(name, prefix))
}

// secretsName quotes nothing, since people paste the value where the name belongs.
func secretsName(name string) error {
	switch {
	case !isVariableName(name) || (name[0] >= '0' && name[0] <= '9'):
		return errors.New(`a secret is named like a variable, such as GITHUB_TOKEN; store its value with "supervisor secret set NAME"`)
	case "secrets."+name == keySecretsUse:
		return errors.New(`"use" is the list of secrets, and cannot name one; choose another name`)
	}
	return nil
}

// parseUse reads NAME or NAME@HOST[:PORT].
func parseUse(written, origin string) (Secret, error) {
	name, host, hasHost := strings.Cut(written, "@")
	use := Secret{Name: name, Origin: origin}
	if err := secretsName(name); err != nil || !hasHost {
		return use, err
	}
	rule, err := hostrule.ParseAllow(host, origin)
	if err != nil {
		return use, fmt.Errorf("the host of %s: %w", name, err)
	}
	use.Hosts = []hostrule.Rule{rule}
	return use, nil
}

func secretUse(written string) error {
	_, err := parseUse(written, "")
	return err
}

// fillSecrets unites the uses of each secret, and finds its source.
func (l *loader) fillSecrets() error {
	p := l.policy
	for _, flag := range l.from.Secrets {
		p.UsedSecrets = append(p.UsedSecrets, Entry{Value: flag, Origin: "--secret"})
	}
	l.fillSecretSources()
	for _, entry := range p.UsedSecrets {
		use, err := parseUse(entry.Value, entry.Origin)
		if err = cmp.Or(err, p.CheckSecretName(use.Name)); err == nil {
			err = l.useSecret(use)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", entry.Origin, err)
		}
	}
	return nil
}

// checkSource keeps the keyring from standing in for a source that was ignored.
func (l *loader) checkSource(use Secret) error {
	if ignored := l.ignoredSources[use.Name]; ignored != "" && use.Source.Origin == "" {
		return fmt.Errorf("the source of the secret %s (%s) %s", use.Name, ignored, sourceIgnored)
	}
	return nil
}

func (l *loader) useSecret(use Secret) error {
	p := l.policy
	i := slices.IndexFunc(p.Secrets, func(s Secret) bool { return s.Name == use.Name })
	if i < 0 {
		use.Source = p.SourceOf(use.Name)
		p.Secrets = append(p.Secrets, use)
		return l.checkSource(use)
	}
	known := &p.Secrets[i]
	if (len(known.Hosts) == 0) != (len(use.Hosts) == 0) {
		return fmt.Errorf("the secret %s is given both with a host and without one (also by %s); "+
			"keep NAME@HOST for a placeholder, or NAME for the value itself", use.Name, known.Origin)
	}
	for _, host := range use.Hosts {
		if !slices.ContainsFunc(known.Hosts, func(r hostrule.Rule) bool { return r.Target == host.Target && r.Beneath == host.Beneath }) {
			known.Hosts = append(known.Hosts, host)
		}
	}
	return nil
}
