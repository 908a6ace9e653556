package main

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"supervisor/internal/network"
	"supervisor/internal/sys"
)

const maxBundle = 16 << 20

// authorities are the certificates that both the host's side and the jail's tools trust.
type authorities struct {
	pem  []byte         // empty if the jail's tools need no more than the system gives them
	pool *x509.CertPool // nil for the system's
}

func readAuthorities(s *network.Setup) (a authorities, err error) {
	added, _ := readCertificates(s.InheritedAuthorities)
	for _, file := range s.Authorities {
		more, err := readCertificates(file)
		if err != nil {
			return a, fmt.Errorf("cannot read the authorities in %s: %w; name a file of PEM certificates in network.authorities", file, err)
		}
		added = append(added, more...)
	}
	if len(added)+len(s.Secrets) == 0 {
		return a, nil
	}
	for _, file := range s.SystemAuthorities {
		if a.pem, err = readCertificates(file); err == nil {
			break
		}
	}
	if a.pem = append(a.pem, added...); len(added) > 0 {
		a.pool = x509.NewCertPool()
		a.pool.AppendCertsFromPEM(a.pem)
	}
	return a, nil
}

// readCertificates leaves out all else, such as a private key: the result goes into the jail.
func readCertificates(file string) (certificates []byte, err error) {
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
