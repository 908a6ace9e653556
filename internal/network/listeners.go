package network

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"supervisor/internal/hostrule"
	"supervisor/internal/jail"
	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/policy"
	"supervisor/internal/sys"
)

type listener struct {
	fd int
	Route
}

// listen adds a listener on a new socket. A system without IPv6 is no fault.
func (n *Network) listen(at netip.AddrPort, route Route, socket func(family int) (int, error)) error {
	address, family := sys.Sockaddr(at)
	fd, err := socket(family)
	if err == nil {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1) // without it, a quick restart may have to wait
		if err = unix.Bind(fd, address); err == nil {
			err = unix.Listen(fd, unix.SOMAXCONN)
		}
		if err == nil {
			n.listeners = append(n.listeners, listener{fd, route})
			return nil
		}
		unix.Close(fd)
	}
	if family == unix.AF_INET6 && !errors.Is(err, unix.EADDRINUSE) {
		return nil
	}
	return err
}

func (n *Network) listenInside(j *jail.Jail, at netip.AddrPort, route Route) error {
	if !n.setup.SharesHost {
		return n.listen(at, route, func(family int) (int, error) { return j.Socket(wire.Socket{Family: family}) })
	}
	door, err := j.Socket(wire.Socket{Address: at.Addr().AsSlice(), Port: at.Port()})
	if err == nil {
		n.listeners = append(n.listeners, listener{door, route})
	}
	return err
}

// publish only finds the port free if the jail shares the host's: its server then listens there itself.
func (n *Network) publish(port uint16) error {
	if n.setup.SharesHost {
		defer n.closeListeners()
	}
	target := hostrule.Target{Host: "localhost", Port: port}
	if allowed, _ := n.rules.Judge(target); allowed || port == plan.ProxyPort {
		return fmt.Errorf("--publish %d: in the jail that port leads to the host; publish another", port)
	}
	for _, address := range hostrule.Loopbacks() {
		err := n.listen(netip.AddrPortFrom(address, port), Route{Publish, target}, func(family int) (int, error) {
			return unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		})
		if errors.Is(err, unix.EACCES) {
			return fmt.Errorf("--publish %d: only root may listen on so low a port; publish one above 1023", port)
		} else if err != nil {
			return fmt.Errorf("--publish %d: %w; stop what uses that port on the host, or publish another", port, err)
		}
	}
	return nil
}

func (n *Network) closeListeners() {
	for _, l := range n.listeners {
		unix.Close(l.fd)
	}
	n.listeners = nil
}

// barUpstream keeps a jail that shares the host's ports off that of a company's proxy on loopback.
// While that is down, a server of the jail's would get its password.
func (n *Network) barUpstream(j *jail.Jail) {
	proxy, err := policy.ParseProxy(n.setup.Upstream)
	if !n.setup.SharesHost || err != nil {
		return
	}
	port := cmp.Or(proxy.Port(), map[string]string{"http": "80", "https": "443"}[proxy.Scheme])
	target, err := hostrule.ParseTarget(strings.TrimSuffix(proxy.Host, ":"+port) + ":" + port)
	if address, _ := target.Address(); err == nil && (target.IsLoopback() || address.IsUnspecified()) {
		// It fails only if the port is barred already, or the jail has ended.
		if door, err := j.Socket(wire.Socket{Address: hostrule.Loopbacks()[0].AsSlice(), Port: target.Port}); err == nil {
			unix.Close(door)
		}
	}
}

// forward puts each allowed port of the host's loopback at the same address in the jail. A grant can
// name a port that is the jail's own: a published one would then lead back to itself.
func (n *Network) forward(j *jail.Jail, grants []policy.Grant) error {
	var taken []netip.AddrPort
	for i, rule := range WithGrants(n.rules, grants).Allow {
		isGrant, isOwn := i >= len(n.rules.Allow), rule.Port == plan.ProxyPort || slices.Contains(n.published, rule.Port)
		addresses := hostrule.Loopbacks()
		if !rule.IsLoopback() || (isGrant && isOwn) {
			continue
		} else if literal, ok := rule.Address(); ok {
			addresses = []netip.Addr{literal}
		}
		for _, address := range addresses {
			at := netip.AddrPortFrom(address, rule.Port)
			if slices.Contains(taken, at) {
				continue
			}
			taken = append(taken, at)
			if err := n.listenInside(j, at, Route{Forward, rule.Target}); err != nil {
				return fmt.Errorf("%s: cannot put %s in the jail: %w", rule.Origin, at, err)
			}
		}
	}
	return nil
}
