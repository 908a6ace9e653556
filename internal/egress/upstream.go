package egress

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"

	"supervisor/internal/hostrule"
)

// upstream is a company's proxy. The user chose it, so the gate is not asked about its own address.
//
// Its credentials go to it alone. Proxies quote a request in their error pages, so of what it answers to
// credentials with an error, only the status reaches a client.
type upstream struct {
	address hostrule.Target
	// tls is nil for an http proxy.
	tls *tls.Config
	// credentials has the header that carries them, or nothing.
	credentials fields
	direct      exceptions
}

func newUpstream(config Config) *upstream {
	from := config.Upstream
	if from == nil {
		return nil
	}
	u := &upstream{address: hostrule.Target{Host: from.Hostname(), Port: 80}, direct: parseExceptions(config.NoProxy)}
	if from.Scheme == "https" {
		u.address.Port, u.tls = 443, &tls.Config{ServerName: from.Hostname(), RootCAs: config.Roots}
	}
	if port, err := hostrule.ParsePort(from.Port()); err == nil {
		u.address.Port = port
	}
	if from.User != nil {
		password, _ := from.User.Password()
		u.credentials = fields{{"Proxy-Authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte(from.User.Username()+":"+password))}}
	}
	return u
}

// serves leaves out what would be the upstream proxy's own loopback.
func (u *upstream) serves(target hostrule.Target) bool {
	address, _ := target.Address()
	return !target.IsLoopback() && !address.IsUnspecified() && !isLocalName(target.Host) && !u.direct.has(target)
}

// connect returns a connection on which the upstream proxy awaits a request.
func (u *upstream) connect(ctx context.Context, p *Proxy) (*stream, error) {
	addresses, err := p.lookUp(ctx, u.address.Host)
	if err != nil {
		return nil, u.unreachable(err)
	}
	conn, err := p.connectAny(ctx, addresses, u.address.Port)
	if err != nil {
		return nil, u.unreachable(err)
	}
	if u.tls == nil {
		return newStream(conn), nil
	}
	ctx, cancel := context.WithTimeout(ctx, p.limits.connect)
	defer cancel()
	secured := tls.Client(conn, u.tls)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("TLS with the upstream proxy failed: %w; check network.proxy and network.authorities", cause(err))
	}
	return newStream(secured), nil
}

func (u *upstream) unreachable(err error) error {
	return fmt.Errorf("cannot reach the upstream proxy %s (network.proxy): %w", u.address, err)
}

// tunnel returns a connection whose other end is the target.
func (u *upstream) tunnel(ctx context.Context, p *Proxy, target hostrule.Target) (*stream, error) {
	server, err := u.connect(ctx, p)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, p.limits.connect)
	defer cancel()
	stop := context.AfterFunc(ctx, server.interrupt)
	answer, err := u.ask(server, target)
	switch {
	case !stop():
		err = u.unreachable(errNoAnswer)
	case err != nil:
		err = u.unreachable(cause(err))
	case answer.status/100 != 2:
		err = upstreamRefusal(answer.status, target)
	default:
		return server, nil
	}
	_ = server.Close()
	return nil, err
}

func (u *upstream) ask(server *stream, target hostrule.Target) (*response, error) {
	question := head{"CONNECT " + target.String() + " " + http11, append(fields{{"Host", target.String()}}, u.credentials...)}
	if _, err := server.Write(question.bytes()); err != nil {
		return nil, err
	}
	for {
		if answer, err := readResponse(server.in, "CONNECT"); err != nil || !answer.isInterim() {
			return answer, err
		}
	}
}

func upstreamRefusal(s status, target hostrule.Target) error {
	if s == statusProxyAuth {
		return fmt.Errorf("the upstream proxy answered %d: it wants other credentials; put them in network.proxy", s)
	}
	return fmt.Errorf("the upstream proxy answered %d for %s; if that host is to be reached directly, add it to network.no_proxy", s, target)
}
