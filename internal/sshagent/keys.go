package sshagent

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"strings"
)

const (
	vendorSuffix      = "@openssh.com"
	certificateSuffix = "-cert-v01" + vendorSuffix
)

// publicFields is how many strings follow the type in a public key. It is zero for an unknown type.
func publicFields(kind string) int {
	switch strings.TrimSuffix(kind, vendorSuffix) {
	case "ssh-ed25519":
		return 1
	case "ssh-rsa", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521", "sk-ssh-ed25519":
		return 2
	case "sk-ecdsa-sha2-nistp256":
		return 3
	case "ssh-dss":
		return 4
	}
	return 0
}

// plainKey returns a public key as it is, or the key that a certificate is for. It
// refuses a blob with any more fields, which is how a private key is written.
func plainKey(blob []byte) (plain []byte, ok bool) {
	f := fields{rest: blob}
	kind, isCertificate := strings.CutSuffix(string(f.string()), certificateSuffix)
	if isCertificate {
		f.string() // the nonce
		if strings.HasPrefix(kind, "sk-") {
			kind += vendorSuffix
		}
	}
	plain = appendString(nil, []byte(kind))
	for range publicFields(kind) {
		plain = appendString(plain, f.string())
	}
	if isCertificate {
		f.take(8 + 4) // serial number and type
		f.string()    // name
		f.string()    // principals
		f.take(8 + 8) // validity
		for range 5 { // options, extensions, a reserved field, authority and signature
			f.string()
		}
	}
	return plain, publicFields(kind) > 0 && f.isWhole()
}

// fingerprint is what "ssh-add -l" prints for a key or a certificate.
func fingerprint(blob []byte) string {
	if plain, ok := plainKey(blob); ok {
		blob = plain
	}
	sum := sha256.Sum256(blob)
	return "SHA256:" + base64.RawStdEncoding.EncodeToString(sum[:])
}

// PublicLines returns the lines of a file that hold a public key, each up to the end of that key.
// That is all that counts of a public key's file, of known hosts and of allowed signers.
//
// Invariant: nothing comes out of a private key, whatever its file is called. Checked by TestOnlyPublicKeysAreCopied.
func PublicLines(file []byte) (public []byte) {
	for line := range bytes.Lines(file) {
		if line = bytes.TrimSpace(line); !bytes.HasPrefix(line, []byte("#")) {
			if end := endOfKey(line); end > 0 {
				public = append(append(public, line[:end]...), '\n')
			}
		}
	}
	return public
}

// endOfKey finds the first "TYPE BASE64" that is a public key, or returns zero.
func endOfKey(line []byte) (end int) {
	var kind []byte
	for word := range bytes.FieldsSeq(line) {
		end += bytes.Index(line[end:], word) + len(word)
		if blob, err := base64.StdEncoding.AppendDecode(nil, word); err == nil && bytes.HasPrefix(blob, appendString(nil, kind)) {
			if _, ok := plainKey(blob); ok {
				return end
			}
		}
		kind = word
	}
	return 0
}

// PublicHalf returns the line of the public key that OpenSSH stores, unencrypted, at the start
// of a private key's file. It returns nothing for any other file.
func PublicHalf(file []byte) []byte {
	const begin, magic = "-----BEGIN OPENSSH PRIVATE KEY-----", "openssh-key-v1\x00"
	body, isKey := bytes.CutPrefix(file, []byte(begin))
	body, _, _ = bytes.Cut(body, []byte("-"))
	decoded, err := base64.StdEncoding.AppendDecode(nil, body)
	defer clear(decoded)
	f := fields{rest: decoded}
	if !isKey || err != nil || string(f.take(uint32(len(magic)))) != magic {
		return nil
	}
	for range 3 { // the cipher, and the derivation of its key with its options
		f.string()
	}
	f.number() // of keys
	blob := f.string()
	kind := (&fields{rest: blob}).string()
	return PublicLines([]byte(string(kind) + " " + base64.StdEncoding.EncodeToString(blob)))
}
