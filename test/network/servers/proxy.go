package servers

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"testing"
)

// Proxy is a company's. Names lead only where the test routes them, and a request for any other fails the test.
type Proxy struct {
	URL       string
	Authority *Authority

	t      testing.TB
	mu     sync.Mutex
	routes map[string]string
}

// NewProxy serves until the test ends.
func NewProxy(t testing.TB) *Proxy {
	p := &Proxy{Authority: NewAuthority(t), t: t, routes: map[string]string{}}
	p.URL = "http://" + HTTP(t, p)
	return p
}

// Route leads a HOST:PORT to an address.
func (p *Proxy) Route(target, address string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.routes[target] = address
}

// HTTPS serves a name on port 443.
func (p *Proxy) HTTPS(name string, handler http.Handler) {
	p.Route(name+":443", p.Authority.HTTPS(handler, name))
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	target := r.Host
	if r.URL.Port() == "" {
		target += ":80"
	}
	p.mu.Lock()
	address, known := p.routes[target]
	p.mu.Unlock()
	switch {
	case !known:
		p.t.Errorf("the upstream proxy was asked for %s", target)
		http.Error(w, "no such server", http.StatusBadGateway)
	case r.Method == http.MethodConnect:
		if err := connect(w, address); err != nil {
			p.t.Error(err)
		}
	default:
		reverse := httputil.ReverseProxy{Transport: &http.Transport{DisableKeepAlives: true}, Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Host = address }}
		reverse.ServeHTTP(w, r)
	}
}

func connect(w http.ResponseWriter, address string) error {
	server, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer func() { _ = server.Close() }()
	client, early, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, early)
		_ = server.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(client, server) // a client may leave at any time
	return nil
}
