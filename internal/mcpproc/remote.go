package mcpproc

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"supervisor/internal/authorities"
	"supervisor/internal/cli"
	"supervisor/internal/egress"
	"supervisor/internal/hostrule"
	"supervisor/internal/mcpproxy"
	"supervisor/internal/policy"
	"supervisor/internal/text"
)

const (
	connectPatience = 30 * time.Second
	maxHeaderBytes  = 64 << 10
)

// connect returns a client that lasts as long as ctx.
func connect(ctx context.Context, from *workspace, s *policy.Server) (*mcpproxy.Remote, error) {
	target, err := s.Target()
	if err != nil {
		return nil, fmt.Errorf("its url: %w", err)
	}
	setting, pol, err := from.find()
	if err != nil {
		return nil, err
	}
	if _, by := (hostrule.Rules{Deny: pol.Network.Hosts.Deny}).Judge(target); by != nil {
		return nil, fmt.Errorf("%s is a denied host (%s); take it out of network.deny", target, by.Origin)
	}
	if err := setting.CheckAuthorities(); err != nil {
		return nil, err
	}
	transport, err := newTransport(&pol.Network, target)
	if err != nil {
		return nil, err
	}
	t, err := fetch(setting, pol, s)
	if err != nil {
		return nil, err
	}
	b := &bearer{transport: transport, replaced: t.replaced}
	b.origin, _ = url.Parse(s.URL) // Target has parsed it
	if b.headers, err = headersOf(s, t); err != nil {
		t.release()
		return nil, err
	}
	context.AfterFunc(ctx, func() {
		t.release()
		transport.CloseIdleConnections()
	})
	// The query may hold a token, and the errors of a client quote its URL.
	address, _, _ := strings.Cut(s.URL, "?")
	return &mcpproxy.Remote{URL: address, Client: &http.Client{Transport: b}, Redactor: cli.Redactor(t.all()), Stale: t.replaced}, nil
}

func headersOf(s *policy.Server, t *tokens) (http.Header, error) {
	headers := http.Header{}
	for _, header := range s.Headers {
		name, value, _ := strings.Cut(header, ": ")
		headers.Set(name, value)
	}
	for _, token := range t.fetched {
		if strings.ContainsFunc(token.Value.Reveal(), unicode.IsControl) {
			return nil, fmt.Errorf("the secret %s holds a line break or another control character, so it cannot go in a header; correct it", token.Name)
		}
		format := cmp.Or(s.TokenFormat, "Bearer "+policy.TokenMark)
		headers.Set(cmp.Or(s.TokenHeader, "Authorization"), strings.ReplaceAll(format, policy.TokenMark, token.Value.Reveal()))
	}
	return headers, nil
}

// newTransport takes nothing from the environment, which a repository may have filled.
// With HTTPS_PROXY and SSL_CERT_FILE it could otherwise read the token, and with GODEBUG have HTTP/2 log it.
func newTransport(n *policy.Network, target hostrule.Target) (*http.Transport, error) {
	added, err := authorities.Added(n.Authorities.Values())
	if err != nil {
		return nil, err
	}
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	dialer := &net.Dialer{Timeout: connectPatience}
	transport := &http.Transport{
		DialContext: dialer.DialContext, Protocols: &protocols, MaxResponseHeaderBytes: maxHeaderBytes,
		TLSClientConfig:     &tls.Config{RootCAs: authorities.Pool(authorities.System(n.SystemAuthorities.Values()), added), MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: connectPatience, IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: 16,
	}
	if target.IsLoopback() {
		dialer.Control = egress.OnlyLoopback
	}
	if n.Proxy.Value != "" && egress.UsesUpstream(n.NoProxy.Values(), target) {
		upstream, err := policy.ParseProxy(n.Proxy.Value)
		if err != nil {
			return nil, err
		}
		transport.Proxy = http.ProxyURL(upstream)
	}
	return transport, nil
}

// A bearer adds a server's credentials to each request.
//
// Invariant: they go to the scheme, host and port in the config and nowhere else, and no redirect is followed.
// Checked by TestTheTokenGoesOnlyWhereTheConfigSays.
type bearer struct {
	transport http.RoundTripper
	origin    *url.URL
	headers   http.Header
	replaced  <-chan struct{}
}

func (b *bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := b.check(r.URL); err != nil {
		if r.Body != nil {
			r.Body.Close()
		}
		return nil, err
	}
	sent := r.Clone(r.Context())
	sent.URL.RawQuery = cmp.Or(sent.URL.RawQuery, b.origin.RawQuery)
	for name, values := range b.headers {
		sent.Header[name] = values
	}
	response, err := b.transport.RoundTrip(sent)
	if err != nil {
		return nil, err
	}
	response.Request = r
	if to, err := response.Location(); err == nil && response.StatusCode/100 == 3 {
		response.Body.Close()
		to.User, to.RawQuery, to.Fragment = nil, "", ""
		return nil, fmt.Errorf("it redirects to %.200s, which is not followed; if you trust that address, write it in url", text.Safe(to.String()))
	}
	return response, nil
}

func (b *bearer) check(to *url.URL) error {
	select {
	case <-b.replaced:
		return mcpproxy.ErrReplaced
	default:
	}
	if to.Scheme != b.origin.Scheme || to.Host != b.origin.Host {
		return errors.New("only the host in the server's url is reached")
	}
	return nil
}
