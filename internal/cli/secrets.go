package cli

import (
	"fmt"

	"supervisor/internal/jail/plan"
	"supervisor/internal/policy"
	"supervisor/internal/redact"
	"supervisor/internal/secrets"
	"supervisor/internal/secrets/source"
)

// KeyringHelper returns the program that speaks to the keyring. That program itself
// replaces this, since by the time it starts a second jail the first may have changed the folder.
var KeyringHelper = func() string {
	program, _ := Sibling(MCPProgram) // starting the helper then fails, with the remedy
	return program
}

// OwnPolicy reads the user's own layers and a --policy, for a command that has no workspace.
func OwnPolicy(name string) (*policy.Policy, error) {
	host := plan.NewHost()
	return policy.Load(policy.Sources{Policy: name, Home: host.OwnPath("."), UserConfig: host.OwnPath(policy.UserConfigPath)})
}

// FetchSecrets reads the policy's secrets from their sources, and makes fresh placeholders.
//
// Precondition: Launch has returned, and the terminal is not yet raw. With a secret, or with a source
// variable in its environment, the process stops being dumpable, and an ordinary user could then launch no jail.
func (s *Setting) FetchSecrets() ([]secrets.Secret, error) {
	pol, err := s.Policy()
	if err != nil || len(pol.Secrets)+len(pol.SecretSources)+len(pol.GuestKeys) == 0 {
		return nil, err
	}
	secrets.Shield()
	if keys := pol.OptionalSecrets(); len(keys) > 0 {
		s.policy = pol.WithSecrets(s.secretsHost(pol).Available(keys))
	}
	return s.fetch(s.policy)
}

func (s *Setting) fetch(pol *policy.Policy) ([]secrets.Secret, error) {
	return s.secretsHost(pol).Fetch(pol)
}

func (s *Setting) secretsHost(pol *policy.Policy) *source.Host {
	return &source.Host{
		Env: s.Host.Env, Home: s.Host.OwnPath("."), Helper: KeyringHelper(),
		Interactive: s.options.Interactive, Reach: s.Workspace.Reach(s.Host, pol),
	}
}

func pairOf(secret secrets.Secret) redact.Pair {
	return redact.Pair{Value: secret.Value, With: "[secret " + secret.Name + "]"}
}

// Redactor returns nil if there is no secret.
func Redactor(used []secrets.Secret) *redact.Redactor {
	var pairs []redact.Pair
	for _, secret := range used {
		pairs = append(pairs, pairOf(secret))
	}
	return redact.New(pairs)
}

// newRedactor is Redactor, and names each secret that it cannot cover.
func newRedactor(used []secrets.Secret) *redact.Redactor {
	for _, secret := range used {
		if !redact.Covers(secret.Value) {
			Say(fmt.Sprintf("the secret %s has fewer than %d characters, so it is not redacted from output", secret.Name, redact.MinLength))
		}
	}
	return Redactor(used)
}
