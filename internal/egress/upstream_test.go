package egress

import (
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"supervisor/internal/hostrule"
)

var companyToken = base64.StdEncoding.EncodeToString([]byte("me:hunter/2"))

// company is a proxy that quotes the request in each error, and serves every tunnel itself.
func company(w http.ResponseWriter, r *http.Request) {
	given := r.Header.Get("Proxy-Authorization")
	refuse := func(status int) {
		w.Header().Set("X-Request", given)
		w.Header().Set("WWW-Authenticate", "Basic")
		http.Error(w, given, status)
	}
	switch {
	case given != "Basic "+companyToken:
		refuse(http.StatusProxyAuthRequired)
	case strings.HasPrefix(r.Host, "b.test"):
		refuse(http.StatusUnauthorized)
	case r.Method == http.MethodConnect:
		conn, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n%s ", r.Host)
		echo(newStream(conn))
		_ = conn.Close()
	default:
		fmt.Fprint(w, "fetched ", r.RequestURI)
	}
}

func behindCompany(t *testing.T, scheme, user string, trusted bool) *world {
	server := httptest.NewUnstartedServer(http.HandlerFunc(company))
	t.Cleanup(server.Close)
	roots := x509.NewCertPool()
	if scheme == "http" {
		server.Start()
	} else if server.StartTLS(); trusted {
		roots.AddCert(server.Certificate())
	}
	// The test server's certificate is for this name.
	address, err := url.Parse(scheme + "://" + user + "@example.com:3128")
	must(t, err)
	w := newWorld(t, "a.test b.test *.corp.test localhost:7 11.0.0.1 [64:ff9b::a00:1] 10.0.0.1:1", Config{Upstream: address, Roots: roots, NoProxy: []string{".corp.test"}})
	w.names["example.com"], w.names["git.corp.test"] = "10.0.0.8", public
	w.servers["10.0.0.8:3128"] = server.Listener.Addr().String()
	return w
}

func TestAnUpstreamProxyCarriesWhatIsAllowed(t *testing.T) {
	const via = ", resolve example.com, dial 10.0.0.8:3128"
	for _, scheme := range []string{"http", "https"} {
		w := behindCompany(t, scheme, "me:hunter%2F2", true)
		server := rawServer(t, echo)
		w.servers[public+":7"], w.servers["127.0.0.1:7"] = server, server
		for _, c := range []struct{ target, start, events string }{
			{"a.test:7", "a.test:7 ", via},
			{"11.0.0.1:7", "11.0.0.1:7 ", via},
			{"10.0.0.1:1", "10.0.0.1:1 ", ", address 10.0.0.1" + via},
			{"git.corp.test:7", "", ", resolve git.corp.test, dial 11.0.0.1:7"},
			{"127.0.0.1:7", "", ", address 127.0.0.1, dial 127.0.0.1:7"},
		} {
			contains(t, w.client().say(connectLine(c.target)).hear(string(established)+c.start+"hello\n").say("a").rest(), "abye\n")
			w.expect("host " + c.target + c.events)
		}
		c := w.client()
		c.say(get("http://a.test/1", "Proxy-Authorization: the jail's")).answer("fetched http://a.test/1")
		c.say(get("http://a.test/2")).answer("fetched http://a.test/2")
		c.say(get("http://c.test/")).answer("403 ")
		w.expect("host a.test:80" + via + ", host a.test:80, host c.test:80")

		// The request of an upgrade comes back from the far end of a tunnel.
		w.client().say(get("http://a.test/", "Connection: upgrade", "Upgrade: websocket")).answer("502 ", "no valid response")
	}
}

func TestTheUpstreamCredentialsNeverReachAClient(t *testing.T) {
	for _, c := range []struct {
		scheme, user, request string
		want                  []string
	}{
		{"http", "me:hunter", connectLine("a.test:7"), []string{" 502 ", "407", "network.proxy"}},
		{"http", "me:hunter", get("http://a.test/"), []string{" 502 ", "407", "network.proxy"}},
		{"http", "me:hunter%2F2", connectLine("b.test:7"), []string{" 502 ", "401", "network.no_proxy"}},
		{"http", "me:hunter%2F2", get("http://b.test/"), []string{" 401 ", "WWW-Authenticate: Basic"}},
		{"http", "me:hunter%2F2", "TRACE http://a.test/ HTTP/1.1\r\n\r\n", []string{" 403 "}},
		{"https", "me:hunter%2F2", connectLine("a.test:7"), []string{" 502 ", "network.authorities"}},
	} {
		got := behindCompany(t, c.scheme, c.user, false).client().say(c.request).rest()
		if contains(t, got, c.want...); strings.Contains(got, "hunter") || strings.Contains(got, companyToken[:8]) {
			t.Errorf("%q: got %q", c.request, got)
		}
	}
}

func TestASilentUpstreamProxyIsGivenUp(t *testing.T) {
	w := behindCompany(t, "http", "me", false)
	w.servers["10.0.0.8:3128"], w.limits.connect = rawServer(t, func(*stream) { <-t.Context().Done() }), 200*time.Millisecond
	w.client().say(connectLine("a.test:7")).answer("502 ", "upstream proxy example.com:3128", "in time")
}

func TestExceptions(t *testing.T) {
	e := parseExceptions([]string{"", "<local>", " Corp.test", "*.b.test", "c.test:1", "10.0.0.0/8", "fd00::1", "[fd00::2]:1"})
	for text, want := range map[string]bool{
		"corp.test:1": true, "a.b.corp.test:1": true, "acorp.test:1": false, "a.b.test:1": true, "c.test:1": true, "c.test:2": false,
		"10.1.2.3:1": true, "11.1.2.3:1": false, "[fd00::1]:2": true, "[fd00::2]:1": true, "[fd00::2]:2": false,
	} {
		target, err := hostrule.ParseTarget(text)
		if must(t, err); e.has(target) != want || !parseExceptions([]string{"*"}).has(target) {
			t.Errorf("%s is not %v", text, want)
		}
	}
}
