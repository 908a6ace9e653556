// Package kernelring keeps secrets in the kernel's keyring of the user, "@u" to keyctl.
// That needs no daemon and no disk, and is lost at a restart. No jail can make these calls.
package kernelring

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/secrets"
)

// Prefix starts the description of a key that the user has not named.
const Prefix = "supervisor:"

const (
	keyType = "user"
	ring    = unix.KEY_SPEC_USER_KEYRING
)

// Ring is that keyring.
type Ring struct{}

// Get returns a key's payload.
func (Ring) Get(description string) (data []byte, err error) {
	err = possessing(func() error {
		id, err := unix.KeyctlSearch(ring, keyType, description, 0)
		if err == nil {
			data, err = read(id)
		}
		return err
	})
	return data, err
}

// Set adds or replaces a key.
func (Ring) Set(description string, value secrets.Value) error {
	return possessing(func() error {
		_, err := unix.AddKey(keyType, description, []byte(value.Reveal()), ring)
		return err
	})
}

// Remove destroys a key, wherever else it is linked.
func (Ring) Remove(description string) error {
	return possessing(func() error {
		id, err := unix.KeyctlSearch(ring, keyType, description, 0)
		if err == nil {
			_, err = unix.KeyctlInt(unix.KEYCTL_INVALIDATE, id, 0, 0, 0)
		}
		return err
	})
}

// List returns the descriptions of the keys.
func (Ring) List() (descriptions []string, err error) {
	err = possessing(func() error {
		ids, err := read(ring)
		for ; len(ids) >= 4; ids = ids[4:] {
			about, _ := unix.KeyctlString(unix.KEYCTL_DESCRIBE, int(binary.NativeEndian.Uint32(ids))) // a dead key is left out
			if fields := strings.SplitN(about, ";", 5); len(fields) == 5 && fields[0] == keyType {
				descriptions = append(descriptions, fields[4])
			}
		}
		return err
	})
	return descriptions, err
}

func read(id int) ([]byte, error) {
	data := make([]byte, secrets.MaxBytes)
	size, err := unix.KeyctlBuffer(unix.KEYCTL_READ, id, data, 0)
	if err != nil {
		return nil, err
	}
	return data[:min(size, len(data))], nil
}

// possessing links the user's keyring to this thread's for a while. Only a possessor may read
// a key, and the session of a service or a container has no such link.
func possessing(work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_, err := unix.KeyctlInt(unix.KEYCTL_LINK, ring, unix.KEY_SPEC_THREAD_KEYRING, 0, 0)
	if err == nil {
		err = work()
		_, _ = unix.KeyctlInt(unix.KEYCTL_UNLINK, ring, unix.KEY_SPEC_THREAD_KEYRING, 0, 0) // no child inherits the link anyway
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, unix.ENOKEY), errors.Is(err, unix.EKEYEXPIRED), errors.Is(err, unix.EKEYREVOKED):
		return secrets.ErrMissing
	case errors.Is(err, unix.EDQUOT):
		return errors.New("your share of the kernel's keyring is used up; remove a key, or raise the sysctl kernel.keys.maxbytes")
	}
	return fmt.Errorf("the kernel's keyring refused (%w), as it does in most containers; name another source under [secrets.NAME] in your config", err)
}
