package policy

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strings"
)

func keyFingerprint(value string) error {
	encoded, ok := strings.CutPrefix(value, "SHA256:")
	sum, _ := base64.RawStdEncoding.DecodeString(encoded) // a fault shows when it is encoded again
	if !ok || len(sum) != sha256.Size || base64.RawStdEncoding.EncodeToString(sum) != encoded {
		return errors.New(`expected a fingerprint as "ssh-add -l" prints it, "SHA256:" and 43 characters`)
	}
	return nil
}
