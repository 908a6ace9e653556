package cli

import (
	"context"
	"fmt"

	"supervisor/internal/policy"
	"supervisor/internal/redact"
	"supervisor/internal/secrets"
	"supervisor/internal/secrets/bell"
)

// FollowSecrets reads a secret again whenever the user replaces or removes it, until ctx ends. renew gets the new
// value once the journal redacts it, or else why there is none.
//
// Precondition: FetchSecrets has succeeded, and the journal was opened with what it gave.
func (s *Setting) FollowSecrets(ctx context.Context, j *Journal, renew func(name string, value secrets.Value, err error)) {
	for _, wanted := range s.policy.Secrets {
		one := *s.policy
		wanted.Optional = false
		one.Secrets = []policy.Secret{wanted}
		listen := func() (<-chan struct{}, func()) { return bell.Listen(s.Host.OwnPath(bell.Folder), one.Secrets) }
		rung, stop := listen()
		go func() {
			for {
				select {
				case <-ctx.Done():
					stop()
					return
				case <-rung:
				}
				stop()
				rung, stop = listen()
				value, err := s.refetch(&one, j)
				renew(wanted.Name, value, err)
			}
		}()
	}
}

func (s *Setting) refetch(one *policy.Policy, j *Journal) (secrets.Value, error) {
	fetched, err := s.fetch(one)
	if err != nil {
		return secrets.Value{}, err
	}
	secret := fetched[0]
	if !redact.Covers(secret.Value) {
		return secrets.Value{}, fmt.Errorf("the secret %s has under %d bytes; use a longer one", secret.Name, redact.MinLength)
	}
	j.Redactor.Add(pairOf(secret))
	return secret.Value, nil
}
