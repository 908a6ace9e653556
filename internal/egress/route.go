package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"supervisor/internal/hostrule"
)

// A route is a way to a target that has passed every check. Using it looks up nothing about the target again.
type route struct {
	proxy  *Proxy
	target hostrule.Target
	// via is the upstream proxy. If it is nil, addresses are dialled.
	via       *upstream
	addresses []netip.Addr
}

func (p *Proxy) admit(ctx context.Context, target hostrule.Target) error {
	if err := p.gate.Host(ctx, target); err != nil {
		return &failure{statusForbidden, err}
	}
	return nil
}

// route finds the way to a target that was admitted.
func (p *Proxy) route(ctx context.Context, target hostrule.Target) (*route, error) {
	way := &route{proxy: p, target: target}
	if p.upstream != nil && p.upstream.serves(target) {
		way.via = p.upstream
		if _, isAddress := target.Address(); !isAddress {
			return way, nil
		}
	}
	addresses, err := p.lookUp(ctx, target.Host)
	if err != nil {
		return nil, err
	}
	isOwn := p.ownAddresses()
	for _, address := range addresses {
		if (hostrule.IsPublic(address) && !isOwn(address)) || p.gate.Allows(ctx, target, address) {
			way.addresses = append(way.addresses, address)
		}
	}
	if len(way.addresses) == 0 {
		// The lowest stays the same when a resolver rotates its answers, and so does the question.
		way.addresses = []netip.Addr{slices.MinFunc(addresses, netip.Addr.Compare)}
		if err := p.gate.Address(ctx, target, way.addresses[0]); err != nil {
			return nil, &failure{statusForbidden, err}
		}
	}
	return way, nil
}

// lookUp returns at least one address. No resolver has a say about localhost, to which secrets go unencrypted.
func (p *Proxy) lookUp(ctx context.Context, host string) ([]netip.Addr, error) {
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address}, nil
	}
	if host == "localhost" {
		return hostrule.Loopbacks(), nil
	}
	ctx, cancel := context.WithTimeout(ctx, p.limits.connect)
	defer cancel()
	found, err := p.Resolve(ctx, host)
	// The resolver's own text is left out, since it describes the host's network.
	if dns, ok := errors.AsType[*net.DNSError](err); (ok && dns.IsNotFound) || (err == nil && len(found) == 0) {
		return nil, fmt.Errorf("no host is named %s; check the spelling", host)
	} else if err != nil {
		return nil, fmt.Errorf("the lookup of %s failed; check the host's network, or set network.proxy if it needs a proxy", host)
	}
	return alternate(found), nil
}

// alternate puts the families in turns, the resolver's choice first, so that a broken one costs a single delay.
func alternate(found []netip.Addr) (ordered []netip.Addr) {
	var preferred, others []netip.Addr
	for _, address := range found {
		family := &others
		if address = address.Unmap(); address.Is4() == found[0].Unmap().Is4() {
			family = &preferred
		}
		if len(*family) < maxAddresses && !slices.Contains(*family, address) {
			*family = append(*family, address)
		}
	}
	for i := range max(len(preferred), len(others)) {
		for _, family := range [...][]netip.Addr{preferred, others} {
			if i < len(family) {
				ordered = append(ordered, family[i])
			}
		}
	}
	return ordered[:min(len(ordered), maxAddresses)]
}

// tunnel returns a connection whose other end is the target.
func (r *route) tunnel(ctx context.Context) (*stream, error) {
	if r.via != nil {
		return r.via.tunnel(ctx, r.proxy, r.target)
	}
	conn, err := r.proxy.connectAny(ctx, r.addresses, r.target.Port)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to %s: %w", r.target, err)
	}
	return newStream(conn), nil
}

// dial is tunnel as a Dial.
func (r *route) dial(ctx context.Context) (net.Conn, error) {
	server, err := r.tunnel(ctx)
	if err != nil {
		return nil, err
	}
	return server, nil
}
