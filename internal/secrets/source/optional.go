package source

import (
	"errors"

	"supervisor/internal/policy"
	"supervisor/internal/secrets"
)

// Available returns those of a guest's keys that can be had, each with its source. One that the user gave no
// source comes from the variable of its name, as it would without a jail, or else from the keyring.
func (h *Host) Available(keys []policy.Secret) (found []policy.Secret) {
	keyring, hasKeyring := &helper{host: h}, true
	defer keyring.close()
	for _, key := range keys {
		switch value, _ := lookup(h.Env, key.Name); {
		case key.Source.Origin != "":
		case value != "":
			key.Source = policy.SecretSource{Kind: policy.FromEnv, Where: key.Name}
		case !hasKeyring:
			continue
		default:
			data, err := keyring.get(key.Source)
			if clear(data); err != nil {
				hasKeyring = errors.Is(err, secrets.ErrMissing)
				continue
			}
		}
		found = append(found, key)
	}
	return found
}
