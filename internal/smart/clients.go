package smart

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"os"
	"sync"
	"syscall"
	"time"

	"supervisor/internal/egress"
)

// clients take nothing from the environment, which a repository may have filled.
// With HTTPS_PROXY and SSL_CERT_FILE it could otherwise read the key and forge verdicts,
// and with GODEBUG have HTTP/2 log the key.
type clients struct {
	local, remote func() *http.Client
}

func newClients(authorities func() *x509.CertPool) clients {
	return clients{
		local:  sync.OnceValue(func() *http.Client { return newClient(authorities(), egress.OnlyLoopback) }),
		remote: sync.OnceValue(func() *http.Client { return newClient(authorities(), nil) }),
	}
}

func (c clients) of(e endpoint) *http.Client {
	if e.local {
		return c.local()
	}
	return c.remote()
}

func newClient(authorities *x509.CertPool, check func(network, address string, _ syscall.RawConn) error) *http.Client {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	dialer := net.Dialer{Control: check, Resolver: &net.Resolver{PreferGo: true}, Timeout: defaultTimeout}
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext: dialer.DialContext, Protocols: &protocols,
			TLSClientConfig:     &tls.Config{RootCAs: authorities, MinVersion: tls.VersionTLS12},
			TLSHandshakeTimeout: defaultTimeout, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: maxAnswerBytes,
		},
	}
}

// systemAuthorities reads the distribution's bundle. x509.SystemCertPool would obey SSL_CERT_FILE.
func systemAuthorities() *x509.CertPool {
	pool := x509.NewCertPool()
	for _, bundle := range []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"} {
		if pem, err := os.ReadFile(bundle); err == nil && pool.AppendCertsFromPEM(pem) {
			break
		}
	}
	return pool
}
