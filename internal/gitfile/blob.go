package gitfile

import (
	"crypto/sha1"
	"crypto/sha256"
	"hash"
	"strconv"
)

// BlobID returns the object id of a blob with the given content: SHA-1 for a
// hashSize of 20, SHA-256 for 32, and nil for any other.
func BlobID(content []byte, hashSize int) []byte {
	var h hash.Hash
	switch hashSize {
	case sha1.Size:
		h = sha1.New()
	case sha256.Size:
		h = sha256.New()
	default:
		return nil
	}
	h.Write([]byte("blob " + strconv.Itoa(len(content)) + "\x00"))
	h.Write(content)
	return h.Sum(nil)
}
