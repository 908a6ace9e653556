package egress

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"

	"supervisor/internal/hostrule"
)

// Inside is the jail's own loopback. Clients disagree on NO_PROXY, and none knows what a hosts file calls loopback, so
// they bring the proxy connections for their own servers. Those never leave the jail: no gate is asked, and no secret is swapped.
type Inside struct {
	// Connect returns nil unless a server of the jail's own listens there.
	Connect func(ctx context.Context, address netip.AddrPort) net.Conn
	// Hosts is the text of the hosts file that the jail reads.
	Hosts string
}

// inside returns a connection to the jail's own server for a target, or nil.
func (p *Proxy) inside(ctx context.Context, target hostrule.Target) *stream {
	if p.connectInside == nil {
		return nil
	}
	addresses := p.localNames[target.Host]
	if address, ok := target.Address(); ok && (address.IsLoopback() || address.IsUnspecified()) {
		addresses = []netip.Addr{address}
	} else if addresses == nil && isLocalName(target.Host) {
		addresses = hostrule.Loopbacks()
	}
	for _, address := range addresses {
		if conn := p.connectInside(ctx, netip.AddrPortFrom(address, target.Port)); conn != nil {
			return newStream(conn)
		}
	}
	return nil
}

// isLocalName knows the names that RFC 6761 keeps for loopback.
func isLocalName(host string) bool { return strings.HasSuffix("."+host, ".localhost") }

// localNames returns the loopback addresses that a hosts file gives to each name, localhost aside.
func localNames(hosts string) map[string][]netip.Addr {
	names := map[string][]netip.Addr{}
	for line := range strings.Lines(strings.ToLower(hosts)) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		address, _ := netip.ParseAddr(words[0]) // then it is not loopback
		for _, name := range words[1:] {
			if address.IsLoopback() && name != "localhost" && !slices.Contains(names[name], address) {
				names[name] = append(names[name], address)
			}
		}
	}
	return names
}
