// Package source fetches each secret from the one place that the policy names for it.
// It links no D-Bus: a helper program speaks to the Secret Service.
package source

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"

	"supervisor/internal/policy"
	"supervisor/internal/secrets"
	"supervisor/internal/secrets/kernelring"
	"supervisor/internal/sys"
)

var errUnset = errors.New("it is not set; export it, or have the client that starts the supervisor pass it on")

// Reach tells what a jail could have arranged on the host.
type Reach interface {
	// Covers reports whether a jail could decide what is at a path, and Redirects whether it could decide where it leads.
	Covers(absolute string) bool
	Redirects(absolute string) bool
	// SearchPath returns the folders of a PATH in which no jail decides what the programs are.
	SearchPath(search string, programs ...string) []string
}

// Host is what fetching needs to know of this process.
type Host struct {
	Env  []string
	Home string
	// Helper is the program that answers to HelperName.
	Helper string
	// Interactive says that a person is at the terminal, and may be asked to unlock something.
	Interactive bool
	Reach       Reach
}

// Fetch returns the policy's secrets as they are now. It stops at the first that fails.
func (h *Host) Fetch(pol *policy.Policy) ([]secrets.Secret, error) {
	var fetched []secrets.Secret
	keyring := &helper{host: h}
	defer keyring.close()
	for _, wanted := range pol.Secrets {
		data, err := h.read(wanted, pol, keyring)
		if wanted.Optional && (errors.Is(err, secrets.ErrMissing) || errors.Is(err, errUnset)) {
			continue
		}
		secret := secrets.Secret{Name: cmp.Or(wanted.Variable, wanted.Name), Hosts: wanted.Hosts}
		if err == nil {
			secret.Value, err = accept(data, wanted)
		}
		if clear(data); err != nil {
			return nil, fmt.Errorf("cannot get the secret %s from %s: %w", wanted.Name, Describe(wanted.Source), err)
		}
		if len(wanted.Hosts) > 0 {
			secret.Placeholder = secrets.NewPlaceholder(secret.Value, pol.TokenPrefixes.Values())
		}
		fetched = append(fetched, secret)
	}
	return fetched, nil
}

func (h *Host) read(wanted policy.Secret, pol *policy.Policy, keyring *helper) ([]byte, error) {
	switch from := wanted.Source; from.Kind {
	case policy.FromEnv:
		if value, ok := lookup(h.Env, from.Where); ok {
			return []byte(value), nil
		}
		return nil, errUnset
	case policy.FromFile:
		return h.readFile(from.Where)
	case policy.FromCommand:
		return h.runCommand(from, pol.SecretCommandEnv)
	case policy.FromKernel:
		data, err := kernelring.Ring{}.Get(from.Where)
		return data, withRemedy(err, wanted)
	default:
		data, err := keyring.get(from)
		return data, withRemedy(err, wanted)
	}
}

func withRemedy(err error, wanted policy.Secret) error {
	switch {
	case !errors.Is(err, secrets.ErrMissing):
		return err
	case wanted.Source.Kind == policy.FromVibe:
		return fmt.Errorf(`%w; sign in with Vibe, or find the account with "supervisor secret list"`, err)
	}
	return fmt.Errorf(`%w; store it with "%s"`, err, cmp.Or(wanted.StoredBy, "supervisor secret set "+wanted.Name))
}

func accept(data []byte, wanted policy.Secret) (secrets.Value, error) {
	value, err := secrets.Parse(data)
	if err == nil && len(wanted.Hosts) > 0 && strings.ContainsFunc(value.Reveal(), unicode.IsControl) {
		err = errors.New("the value holds a line break or another control character, so it cannot go to a host in a header")
	}
	if err != nil {
		return secrets.Value{}, fmt.Errorf("%w; correct it there", err)
	}
	return value, nil
}

func (h *Host) readFile(path string) ([]byte, error) {
	if h.Reach.Redirects(path) {
		return nil, errors.New("the path leads through a link that a jailed process could have made; write the real path")
	}
	data, err := sys.ReadFile(unix.AT_FDCWD, path, 0, secrets.MaxInput)
	if errors.Is(err, sys.ErrTooLarge) {
		err = secrets.ErrTooLarge
	}
	if err != nil {
		return nil, fmt.Errorf("%w; mend the file or its path", err)
	}
	return data, nil
}

// Describe names a source for a person. It leaves out a command's arguments, which may hold a token.
func Describe(from policy.SecretSource) string {
	what := map[policy.SourceKind]string{
		policy.FromKeyring: "the keyring's entry", policy.FromVibe: "Vibe's keyring entry", policy.FromKernel: "the kernel's key",
		policy.FromEnv: "the variable", policy.FromFile: "the file", policy.FromCommand: "the command",
	}[from.Kind] + " " + from.Where
	if from.Origin == "" {
		return what
	}
	return what + " (" + from.Origin + ")"
}

func lookup(env []string, name string) (string, bool) {
	for _, variable := range env {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value, true
		}
	}
	return "", false
}
