package main

import (
	"crypto/x509"

	"supervisor/internal/authorities"
	"supervisor/internal/network"
)

// trusted are the certificates that both the host's side and the jail's tools trust.
type trusted struct {
	pem  []byte         // empty if the jail's tools need no more than the system gives them
	pool *x509.CertPool // nil for the system's
}

func readAuthorities(s *network.Setup) (t trusted, err error) {
	inherited, _ := authorities.Read(s.InheritedAuthorities)
	added, err := authorities.Added(s.Authorities)
	if added = append(inherited, added...); err != nil || len(added)+len(s.Secrets) == 0 {
		return t, err
	}
	if t.pem = append(authorities.System(s.SystemAuthorities), added...); len(added) > 0 {
		t.pool = authorities.Pool(t.pem)
	}
	return t, nil
}
