// Package servers starts, on loopback, the servers that stand in for the Internet in tests.
package servers

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"
	"time"
)

// Authority signs the certificates of a test's servers.
type Authority struct {
	PEM  []byte
	Pool *x509.CertPool

	t           testing.TB
	key         *ecdsa.PrivateKey
	certificate *x509.Certificate
}

// NewAuthority makes an authority that nothing trusts yet.
func NewAuthority(t testing.TB) *Authority {
	t.Helper()
	a := &Authority{t: t, Pool: x509.NewCertPool()}
	a.certificate, a.key = a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "a test's authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	a.PEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.certificate.Raw})
	a.Pool.AddCert(a.certificate)
	return a
}

func (a *Authority) sign(template *x509.Certificate) (*x509.Certificate, *ecdsa.PrivateKey) {
	a.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		a.t.Fatal(err)
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	issuer, issuerKey := a.certificate, a.key
	if issuer == nil {
		issuer, issuerKey = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), issuerKey)
	if err != nil {
		a.t.Fatal(err)
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		a.t.Fatal(err)
	}
	return certificate, key
}

// Config returns the settings of a server that has some names and addresses.
func (a *Authority) Config(hosts ...string) *tls.Config {
	a.t.Helper()
	template := &x509.Certificate{Subject: pkix.Name{Organization: []string{"a test's server"}}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	for _, host := range hosts {
		if address := net.ParseIP(host); address != nil {
			template.IPAddresses = append(template.IPAddresses, address)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	certificate, key := a.sign(template)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate.Raw}, PrivateKey: key}}}
}

// HTTPS serves HTTP/1.1 and HTTP/2 under some names until the test ends, and returns the address.
func (a *Authority) HTTPS(handler http.Handler, hosts ...string) string {
	a.t.Helper()
	server := unstarted(a.t, handler)
	server.TLS = a.Config(hosts...)
	server.TLS.NextProtos, server.EnableHTTP2 = []string{"h2", "http/1.1"}, true
	server.StartTLS()
	return server.Listener.Addr().String()
}

// HTTP serves plain HTTP until the test ends, and returns the address.
func HTTP(t testing.TB, handler http.Handler) string {
	server := unstarted(t, handler)
	server.Start()
	return server.Listener.Addr().String()
}

func unstarted(t testing.TB, handler http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // tests fail handshakes on purpose
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server
}

// TCP hands each connection to a function, closes it afterwards, and returns the address.
func TCP(t testing.TB, serve func(net.Conn)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer func() { _ = conn.Close() }()
				serve(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// Git serves one empty repository, /project.git, that anyone may push to.
func Git(t testing.TB) http.Handler {
	t.Helper()
	root := t.TempDir()
	env := []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=tester", "GIT_CONFIG_GLOBAL=" + os.DevNull}
	create := exec.Command("git", "init", "-q", "--bare", "-b", "main", root+"/project.git")
	if out, err := create.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	backend := &cgi.Handler{Path: create.Path, Args: []string{"http-backend"}, Env: env}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// CGI needs a length, and git sends a large push in chunks.
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		backend.ServeHTTP(w, r)
	})
}

// Guarded admits requests that have a token as a password, as a bearer token or bare.
func Guarded(token string, handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		if given := r.Header.Get("Authorization"); password != token && given != token && given != "Bearer "+token {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, "the token is missing or wrong", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	})
}
