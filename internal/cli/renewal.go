package cli

import (
	"context"
	"fmt"

	"supervisor/internal/policy"
	"supervisor/internal/redact"
	"supervisor/internal/secrets"
	"supervisor/internal/secrets/bell"
)

// A Renewal hears of the secrets that the user replaces or removes.
type Renewal struct {
	setting *Setting
	bells   map[string]listening // by the secret's name
}

type listening struct {
	rung <-chan struct{}
	stop func()
}

// ListenForSecrets comes before FetchSecrets, so that no change falls between the two.
func (s *Setting) ListenForSecrets(pol *policy.Policy) *Renewal {
	r := &Renewal{setting: s, bells: map[string]listening{}}
	for _, wanted := range pol.Secrets {
		r.bells[wanted.Name] = r.listen(wanted)
	}
	return r
}

func (r *Renewal) listen(wanted policy.Secret) (l listening) {
	var deaf []error
	l.rung, l.stop, deaf = bell.Listen(r.setting.Host.OwnPath(bell.Folder), []policy.Secret{wanted})
	for _, err := range deaf {
		Say("the shell " + err.Error())
	}
	return l
}

// Follow reads a secret again after each change, until ctx ends. renew gets the new
// value once the journal redacts it, or else why there is none.
//
// Precondition: FetchSecrets has succeeded, and the journal was opened with what it gave.
func (r *Renewal) Follow(ctx context.Context, j *Journal, renew func(name string, value secrets.Value, err error)) {
	for _, wanted := range r.setting.policy.Secrets {
		one := *r.setting.policy
		wanted.Optional = false
		one.Secrets = []policy.Secret{wanted}
		l, known := r.bells[wanted.Name]
		if !known { // an optional one, which the fetch has added
			l = r.listen(wanted)
		}
		go func() {
			for {
				select {
				case <-ctx.Done():
					l.stop()
					return
				case <-l.rung:
				}
				l.stop()
				l = r.listen(wanted)
				value, err := r.setting.refetch(&one, j)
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
