package egress

import (
	"net"
	"net/netip"
	"slices"
	"sync"
)

// ownAddresses returns a test for the addresses of the host's interfaces. A public one still leads to the host's
// services, past any outer firewall. The test reads them at its first use, and says yes when it cannot tell.
func (p *Proxy) ownAddresses() func(netip.Addr) bool {
	list := sync.OnceValues(p.interfaces)
	return func(address netip.Addr) bool {
		known, err := list()
		return err != nil || slices.ContainsFunc(known, func(a net.Addr) bool {
			network, ok := a.(*net.IPNet)
			return ok && network.IP.Equal(address.AsSlice())
		})
	}
}
