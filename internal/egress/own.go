package egress

import (
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// ownAddresses are those of the host's interfaces. A public one still leads to the host's services, past any outer firewall.
type ownAddresses struct {
	list func() ([]net.Addr, error)

	mu    sync.Mutex
	known []net.Addr
	read  time.Time
}

// ownLifetime spares a burst of connections a question to the kernel each.
const ownLifetime = time.Second

// has also says yes when it cannot tell.
func (o *ownAddresses) has(address netip.Addr) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.read) > ownLifetime {
		known, err := o.list()
		if err != nil {
			return true
		}
		o.known, o.read = known, time.Now()
	}
	return slices.ContainsFunc(o.known, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(address.AsSlice())
	})
}
