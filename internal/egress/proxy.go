package egress

import (
	"context"
	"crypto/x509"
	"net"
	"net/netip"
	"net/url"

	"supervisor/internal/hostrule"
)

// Config is what a proxy works with.
type Config struct {
	Gate Gate
	// Interceptor may be nil.
	Interceptor Interceptor
	// Inside may be zero.
	Inside Inside
	// Upstream is the http or https URL of a company's proxy, or nil for none.
	Upstream *url.URL
	// NoProxy has the targets that are reached without Upstream, spelled as in the variable of that name.
	NoProxy []string
	// Roots verify an https Upstream. Nil stands for the system's.
	Roots *x509.CertPool
}

// Proxy serves any number of listeners at once. Its fields may be replaced before the first.
type Proxy struct {
	// Resolve and Connect are the only ways out.
	Resolve func(ctx context.Context, name string) ([]netip.Addr, error)
	Connect func(ctx context.Context, address netip.AddrPort) (net.Conn, error)

	gate        Gate
	interceptor Interceptor
	upstream    *upstream
	interfaces  func() ([]net.Addr, error)
	limits      limits

	connectInside func(context.Context, netip.AddrPort) net.Conn
	localNames    map[string][]netip.Addr
}

// New returns a proxy that uses the host's resolver and network.
func New(config Config) *Proxy {
	return &Proxy{
		Resolve: func(ctx context.Context, name string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		},
		Connect: func(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address.String())
		},
		gate: config.Gate, interceptor: config.Interceptor, upstream: newUpstream(config),
		interfaces: net.InterfaceAddrs, limits: defaultLimits,
		connectInside: config.Inside.Connect, localNames: localNames(config.Inside.Hosts),
	}
}

// Serve speaks plain HTTP, CONNECT and SOCKS5 on a listener until the context ends, which is no error.
// It returns once it has closed the listener and every connection.
func (p *Proxy) Serve(ctx context.Context, listener net.Listener) error {
	return accept(ctx, listener, p.limits.connections, p.serveClient, func(client *stream) {
		refuse(client, "", failf(statusUnavailable, "%d connections are open, which is the limit; close some", p.limits.connections))
	})
}

func (p *Proxy) serveClient(ctx context.Context, client *stream) {
	client.readWithin(p.limits.handshake)
	switch first, err := client.in.Peek(1); {
	case err != nil:
	case first[0] == socksVersion:
		p.serveSOCKS(ctx, client)
	case isTokenByte(first[0]):
		p.serveHTTP(ctx, client)
	default:
		refuse(client, "", failf(statusBadRequest, "this proxy speaks HTTP and SOCKS5; start its URL with http:// or socks5h://"))
	}
}

// Forward carries each connection to one target, for clients that know no proxy. It ends as Serve does.
// The protocol is unknown, so a client that is refused only sees its connection closed.
func (p *Proxy) Forward(ctx context.Context, listener net.Listener, target hostrule.Target) error {
	return accept(ctx, listener, p.limits.connections, func(ctx context.Context, client *stream) {
		_ = p.tunnel(ctx, client, target, nil)
	}, nil)
}

// Publish joins each connection to one that dial makes. It ends as Serve does.
func Publish(ctx context.Context, listener net.Listener, dial Dial) error {
	return accept(ctx, listener, defaultLimits.connections, func(ctx context.Context, client *stream) {
		if conn, err := dial(ctx); err == nil {
			server := newStream(conn)
			defer CloseWith(ctx, server)()
			join(client, server, nil)
		}
	}, nil)
}

// reach is tunnel for a target that the client has named, which may be a server of its own.
func (p *Proxy) reach(ctx context.Context, client *stream, target hostrule.Target, success []byte) error {
	client.readWithin(0)
	server := p.inside(ctx, target)
	if server == nil {
		return p.tunnel(ctx, client, target, success)
	}
	defer CloseWith(ctx, server)()
	if client.send(success) {
		join(client, server, nil)
	}
	return nil
}

// tunnel connects a client to a target, sends it the words of success, and returns when both are done.
// With an error, nothing has been sent.
func (p *Proxy) tunnel(ctx context.Context, client *stream, target hostrule.Target, success []byte) error {
	if err := p.admit(ctx, target); err != nil {
		return err
	}
	way, err := p.route(ctx, target)
	if err != nil {
		return err
	}
	if p.wants(target) {
		if client.send(success) {
			p.interceptor.Serve(ctx, client, target, way.dial)
		}
		return nil
	}
	server, err := way.tunnel(ctx)
	if err != nil {
		return err
	}
	defer CloseWith(ctx, server)()
	if client.send(success) {
		join(client, server, func(sent []byte) { p.notice(target, sent) })
	}
	return nil
}

func (p *Proxy) wants(target hostrule.Target) bool {
	return p.interceptor != nil && p.interceptor.Wants(target)
}

func (p *Proxy) notice(target hostrule.Target, sent []byte) {
	if p.interceptor != nil {
		p.interceptor.Notice(target, sent)
	}
}
