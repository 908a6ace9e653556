package broker

import (
	"encoding/binary"
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// parseAddress reads the address that a socket of a family is given. One of IPv4 inside IPv6 comes out as IPv4.
func parseAddress(family int, raw []byte) (netip.AddrPort, error) {
	const shortest6 = 24
	switch {
	case len(raw) < unix.SizeofSockaddrInet4 || family == unix.AF_INET6 && len(raw) < shortest6:
		return netip.AddrPort{}, unix.EINVAL
	case int(binary.NativeEndian.Uint16(raw)) != family:
		return netip.AddrPort{}, unix.EAFNOSUPPORT
	case family == unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:])), binary.BigEndian.Uint16(raw[2:])), nil
	}
	return netip.AddrPortFrom(netip.AddrFrom16([16]byte(raw[8:])).Unmap(), binary.BigEndian.Uint16(raw[2:])), nil
}

// rawAddress is the reverse of parseAddress. It has no scope and no flow label.
func rawAddress(family int, at netip.AddrPort) []byte {
	raw := binary.BigEndian.AppendUint16(binary.NativeEndian.AppendUint16(nil, uint16(family)), at.Port())
	if family == unix.AF_INET {
		return append(append(raw, at.Addr().AsSlice()...), make([]byte, 8)...)
	}
	address := at.Addr().As16()
	return append(append(append(raw, 0, 0, 0, 0), address[:]...), 0, 0, 0, 0)
}

func loopbackLike(address netip.Addr) netip.Addr {
	if address.Is4() {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return netip.IPv6Loopback()
}

// takes reports whether the listener could get a connection from loopback to an address.
func (l tcpListener) takes(to netip.Addr) bool {
	switch {
	case l.device != 0 && l.device != loopbackDevice:
		return false
	case !l.address.IsUnspecified():
		return l.address == to
	case l.address.Is4():
		return to.Is4()
	}
	return to.Is6() || !l.only6
}

// servers says whose listeners could get a connection to an address. With SO_REUSEPORT there can be both.
func (n *Network) servers(at netip.AddrPort) (own, foreign bool, err error) {
	listeners, err := tcpListeners(at.Port())
	for _, l := range listeners {
		if l.takes(at.Addr()) {
			isOwn := n.owns(l.cookie)
			own, foreign = own || isOwn, foreign || !isOwn
		}
	}
	return own, foreign, err
}

func (n *Network) bindTCP(s *held, raw []byte) error {
	at, err := parseAddress(s.family, raw)
	switch {
	case err != nil:
		return err
	case !at.Addr().IsLoopback() && !at.Addr().IsUnspecified():
		return unix.EADDRNOTAVAIL
	case n.hasDoorOn(at.Port()):
		return unix.EADDRINUSE
	}
	return n.bindName(s, rawAddress(s.family, at))
}

// listenTCP keeps a server off the ports that lead to the host, and out of the
// SO_REUSEPORT group of a host's server, whose clients it would get.
func (n *Network) listenTCP(s *held, backlog int) error {
	at, err := sys.LocalAddress(s.fd)
	if err == nil && at.Port() == 0 { // the port must be known before anyone can connect
		_ = unix.SetsockoptInt(s.fd, unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 0) // or it stays zero
		if err = withAddress(unix.SYS_BIND, s.fd, rawAddress(s.family, at)); err == nil {
			at, err = sys.LocalAddress(s.fd)
		}
	}
	switch {
	case err != nil:
		return err
	case s.hasTried: // it may report a port that it has given up
		return unix.EINVAL
	case at.Port() == 0 || n.hasDoorOn(at.Port()):
		return unix.EADDRINUSE
	}
	n.listening.Lock()
	defer n.listening.Unlock()
	others, err := tcpListeners(at.Port())
	if err != nil {
		return err
	}
	mine := tcpListener{address: at.Addr()} // the jail can change its options at any time, so none counts
	for _, l := range others {
		if _, isOwn := n.listeners[l.cookie]; !isOwn && (l.takes(mine.address) || mine.takes(l.address)) {
			return unix.EADDRINUSE
		}
	}
	if err = n.addListener(s.fd, backlog); err == nil {
		s.drop()
	}
	return err
}

func (n *Network) connectTCP(s *held, raw []byte) error {
	at, err := parseAddress(s.family, raw)
	if err != nil {
		return err
	}
	if at, err = destination(at); err != nil {
		return err
	}
	if door, isDoor := n.doorAt(at); isDoor {
		defer s.drop()
		return n.passage.pass(s.fd, s.family, at.Addr(), door)
	}
	if err := n.checkServer(at); err != nil {
		return err
	}
	if err = n.join(s.fd, s.family, at); !errors.Is(err, unix.EINTR) { // which has the call made again
		s.drop()
	}
	s.hasTried = true
	return err
}

// destination refuses what a network with only loopback has no route to.
func destination(at netip.AddrPort) (netip.AddrPort, error) {
	switch address := at.Addr(); {
	case !address.IsUnspecified() && !address.IsLoopback():
		return at, unix.ENETUNREACH
	case at.Port() == 0:
		return at, unix.ECONNREFUSED
	case address.IsUnspecified():
		return netip.AddrPortFrom(loopbackLike(address), at.Port()), nil
	}
	return at, nil
}

func (n *Network) checkServer(at netip.AddrPort) error {
	own, foreign, err := n.servers(at)
	if err == nil && (!own || foreign) {
		return unix.ECONNREFUSED
	}
	return err
}
