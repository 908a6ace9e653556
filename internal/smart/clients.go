package smart

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"supervisor/internal/authorities"
	"supervisor/internal/egress"
	"supervisor/internal/policy"
)

// clients take nothing from the environment, which a repository may have filled.
// With HTTPS_PROXY and SSL_CERT_FILE it could otherwise read the key and forge verdicts,
// and with GODEBUG have HTTP/2 log the key.
type clients struct {
	local, remote func() *http.Client
}

// newClients trusts the first of the bundles that exists.
func newClients(bundles policy.List) clients {
	trusted := sync.OnceValue(func() *x509.CertPool { return authorities.Pool(authorities.System(bundles.Values())) })
	return clients{
		local:  sync.OnceValue(func() *http.Client { return newClient(trusted(), egress.OnlyLoopback) }),
		remote: sync.OnceValue(func() *http.Client { return newClient(trusted(), nil) }),
	}
}

func (c clients) of(e endpoint) *http.Client {
	if e.local {
		return c.local()
	}
	return c.remote()
}

func newClient(trusted *x509.CertPool, check func(network, address string, _ syscall.RawConn) error) *http.Client {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	dialer := net.Dialer{Control: check, Resolver: &net.Resolver{PreferGo: true}, Timeout: defaultTimeout}
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext: dialer.DialContext, Protocols: &protocols,
			TLSClientConfig:     &tls.Config{RootCAs: trusted, MinVersion: tls.VersionTLS12},
			TLSHandshakeTimeout: defaultTimeout, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: maxAnswerBytes,
		},
	}
}
