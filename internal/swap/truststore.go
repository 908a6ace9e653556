package swap

import (
	"crypto/sha1"
	"encoding/asn1"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"strconv"
)

// The layout of Java's JKS format. Unlike PKCS #12 as keytool writes it, a JVM reads it with no password.
const (
	storeMagic   = 0xfeedfeed
	storeVersion = 2
	trustedEntry = 2
	// The digest at the end covers a password in UTF-16 and a fixed phrase. A JVM that is
	// given no password skips the check, and any other is given Java's default, "changeit".
	digestPrefix = "\x00c\x00h\x00a\x00n\x00g\x00e\x00i\x00t" + "Mighty Aphrodite"
)

// TrustStore returns a Java trust store that holds the certificates in some PEM text.
func TrustStore(pems []byte) ([]byte, error) {
	var entries []byte
	seen := map[string]bool{}
	for block, rest := pem.Decode(pems); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "CERTIFICATE" || seen[string(block.Bytes)] {
			continue
		}
		if !looksSigned(block.Bytes) {
			return nil, fmt.Errorf("certificate %d of the trusted authorities is damaged; remove or replace it", len(seen)+1)
		}
		seen[string(block.Bytes)] = true
		entries = binary.BigEndian.AppendUint32(entries, trustedEntry)
		entries = appendJavaString(entries, "authority-"+strconv.Itoa(len(seen)))
		entries = binary.BigEndian.AppendUint64(entries, 0) // the time of its creation
		entries = appendJavaString(entries, "X.509")
		entries = append(binary.BigEndian.AppendUint32(entries, uint32(len(block.Bytes))), block.Bytes...)
	}
	if len(seen) == 0 {
		return nil, errors.New("the trusted authorities hold no certificate; they must be in PEM form")
	}
	store := []byte(digestPrefix)
	for _, field := range []uint32{storeMagic, storeVersion, uint32(len(seen))} {
		store = binary.BigEndian.AppendUint32(store, field)
	}
	store = append(store, entries...)
	digest := sha1.Sum(store)
	return append(store[len(digestPrefix):], digest[:]...), nil
}

// looksSigned checks only the outer structure. Go's full parser refuses some old roots that Java accepts.
func looksSigned(der []byte) bool {
	var certificate struct {
		Content, Algorithm asn1.RawValue
		Signature          asn1.BitString
	}
	rest, err := asn1.Unmarshal(der, &certificate)
	return err == nil && len(rest) == 0
}

func appendJavaString(data []byte, ascii string) []byte {
	return append(binary.BigEndian.AppendUint16(data, uint16(len(ascii))), ascii...)
}
