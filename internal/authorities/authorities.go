// Package authorities reads the certificates that the host's side trusts. It obeys no variable.
package authorities

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

const maxBundle = 16 << 20

// Added returns the certificates in the files of network.authorities.
func Added(files []string) (added []byte, err error) {
	for _, file := range files {
		more, err := Read(file)
		if err != nil {
			return nil, fmt.Errorf("cannot read the authorities in %s: %w; name a file of PEM certificates in network.authorities", file, err)
		}
		added = append(added, more...)
	}
	return added, nil
}

// System returns the certificates in the first of the files that has any.
func System(files []string) []byte {
	for _, file := range files {
		if certificates, err := Read(file); err == nil {
			return certificates
		}
	}
	return nil
}

// Pool is never nil, which would stand for whatever SSL_CERT_FILE names.
func Pool(bundles ...[]byte) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, bundle := range bundles {
		pool.AppendCertsFromPEM(bundle)
	}
	return pool
}

// Read leaves out all but certificates, such as a private key: the result may go into a jail.
func Read(file string) (certificates []byte, err error) {
	rest, err := sys.ReadFile(unix.AT_FDCWD, file, 0, maxBundle)
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes})...)
		}
	}
	if certificates == nil {
		return nil, errors.New("it holds no certificate")
	}
	return certificates, nil
}
