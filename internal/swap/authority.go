package swap

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"supervisor/internal/hostrule"
)

const (
	// lifetime outlasts any jail, and stays under the 398 days that browsers accept.
	lifetime = 365 * 24 * time.Hour
	// backdating allows for a clock that is set back during a run.
	backdating = 24 * time.Hour
	// maxLeaves bounds what a jail can make us keep by trying names beneath a wildcard.
	maxLeaves = 256
)

// authority signs certificates for the secrets' hosts. Its keys exist only in memory.
type authority struct {
	key, leafKey *ecdsa.PrivateKey
	certificate  *x509.Certificate

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

func newAuthority(hosts []hostrule.Rule) (*authority, error) {
	a := &authority{leaves: map[string]*tls.Certificate{}}
	var err error
	if a.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, err
	}
	if a.leafKey, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		// Verifiers look an issuer up by name, and a nested jail trusts two of these.
		Subject:   pkix.Name{Organization: []string{"supervisor"}, CommonName: "supervisor authority " + rand.Text()},
		NotBefore: time.Now().Add(-backdating), NotAfter: time.Now().Add(lifetime),
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		IsCA:     true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}
	constrain(template, hosts)
	der, err := x509.CreateCertificate(rand.Reader, template, template, a.key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	a.certificate, err = x509.ParseCertificate(der)
	return a, err
}

// constrain limits an authority to some hosts. A kind of name that the constraints
// leave out would be unlimited, so both kinds are always there.
func constrain(template *x509.Certificate, hosts []hostrule.Rule) {
	template.PermittedDNSDomainsCritical = true
	for _, rule := range hosts {
		names, addresses := namesOf(rule.Target)
		template.PermittedDNSDomains = append(template.PermittedDNSDomains, names...)
		for _, address := range addresses {
			bits := 8 * len(address)
			template.PermittedIPRanges = append(template.PermittedIPRanges, &net.IPNet{IP: address, Mask: net.CIDRMask(bits, bits)})
		}
	}
	if template.PermittedDNSDomains == nil {
		template.PermittedDNSDomains = []string{"invalid"}
	}
	if template.PermittedIPRanges == nil {
		template.ExcludedIPRanges = []*net.IPNet{
			{IP: make(net.IP, net.IPv4len), Mask: make(net.IPMask, net.IPv4len)},
			{IP: make(net.IP, net.IPv6len), Mask: make(net.IPMask, net.IPv6len)},
		}
	}
}

// aliases lists what a client may call a target. A forwarded port has every name of loopback.
func aliases(target hostrule.Target) []string {
	loopback := []string{"localhost", "127.0.0.1", "::1"}
	switch {
	case !target.IsLoopback():
		return []string{target.Host}
	case slices.Contains(loopback, target.Host):
		return loopback
	}
	return append(loopback, target.Host)
}

func namesOf(target hostrule.Target) (names []string, addresses []net.IP) {
	for _, host := range aliases(target) {
		if address, err := netip.ParseAddr(host); err == nil {
			addresses = append(addresses, address.AsSlice())
		} else {
			names = append(names, host)
		}
	}
	return names, addresses
}

func (a *authority) pem() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.certificate.Raw})
}

// leaf returns the certificate for a target, whatever name the client asked for.
func (a *authority) leaf(target hostrule.Target) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if leaf := a.leaves[target.Host]; leaf != nil {
		return leaf, nil
	}
	template := &x509.Certificate{
		// No common name: some verifiers would hold it against the constraints as a host name.
		Subject:   pkix.Name{Organization: []string{"supervisor"}, OrganizationalUnit: []string{"proxy"}},
		NotBefore: a.certificate.NotBefore, NotAfter: a.certificate.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	template.DNSNames, template.IPAddresses = namesOf(target)
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, a.leafKey.Public(), a.key)
	if err != nil {
		return nil, err
	}
	if len(a.leaves) == maxLeaves {
		clear(a.leaves)
	}
	leaf := &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.leafKey}
	a.leaves[target.Host] = leaf
	return leaf, nil
}
