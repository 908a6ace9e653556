package servers_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"supervisor/test/harness"
)

// registry serves $TOP/registry under a public registry's name, behind a company's proxy, so that only loopback is dialled.
// It returns the config that leads there, and the count of connections.
func (h *host) registry(name string) (config string, connections *atomic.Int32) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	h.must(err)
	from, until := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	authority := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "test"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	root, err := x509.CreateCertificate(rand.Reader, authority, authority, key.Public(), key)
	h.must(err)
	site := &x509.Certificate{SerialNumber: big.NewInt(2), Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, NotBefore: from, NotAfter: until}
	leaf, err := x509.CreateCertificate(rand.Reader, site, authority, key.Public(), key)
	h.must(err)
	h.write("authority.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root})))

	web := httptest.NewUnstartedServer(http.FileServer(http.Dir(h.Top + "/registry")))
	web.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{leaf}, PrivateKey: key}}}
	web.StartTLS()
	h.Cleanup(web.Close)
	proxy, connections := h.tunnels(web.Listener.Addr().String())
	return fmt.Sprintf("network.proxy = %q\nnetwork.authorities = [\"$TOP/authority.pem\"]", proxy), connections
}

// fetchesOnce starts a probe that a launcher fetches from a group of hosts, and then without those hosts.
func (h *host) fetchesOnce(name, group, command string) {
	config, connections := h.registry(name)
	h.configure(config, server("one", command, `workspace = "write"`, fmt.Sprintf("hosts = [%q]", group)), server("cold", command))
	s := h.serve()
	s.can("one", "true")
	s.awaitSaid("cold")
	s.close()
	fetched := connections.Load()
	h.configure(config, server("one", command, `workspace = "write"`))
	if h.serve().can("one", "true"); fetched == 0 || connections.Load() != fetched {
		h.Errorf("%d connections for the first start, %d after the second", fetched, connections.Load())
	}
}

// publish puts the probe in $TOP/registry as an npm package.
func (h *host) publish(registry string) {
	harness.Need(h, "/usr/bin/npx")
	const manifest = `"name": "probe", "version": "1.0.0", "bin": {"probe": "probe"}`
	h.write("package/package.json", "{"+manifest+"}")
	h.write("registry/probe", `{"name": "probe", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {`+manifest+
		`, "dist": {"tarball": "`+registry+`/probe.tgz"}}}}`)
	h.Must(`cd "$TOP"; cp bin/probe package; tar czf registry/probe.tgz package`)
}

func TestNpxFetchesAServerAndThenRunsItFromItsCache(t *testing.T) {
	everywhere(t, func(h *host) {
		h.publish("https://registry.npmjs.org")
		// npx would take either of these if it started in the workspace.
		h.write("work/node_modules/.bin/probe", "#!/bin/sh\nexit 1\n")
		h.write("work/.npmrc", "script-shell=/bin/false\n")
		h.fetchesOnce("registry.npmjs.org", "@npm", `command = "npx probe"`)
	})
}

func TestNpxRunsWhatTheHostHasFetched(t *testing.T) {
	everywhere(t, func(h *host) {
		registry := h.web(http.FileServer(http.Dir(h.Top + "/registry")).ServeHTTP)
		h.publish(registry.URL)
		h.write("home/.npmrc", "registry="+registry.URL+"\nupdate-notifier=false\n")
		h.Must("npx --yes probe < /dev/null")
		registry.Close()
		h.configure(server("one", `command = "npx probe"`))
		h.serve().can("one", "true")
	})
}
