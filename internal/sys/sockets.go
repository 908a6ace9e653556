package sys

import (
	"net/netip"

	"golang.org/x/sys/unix"
)

// Sockaddr returns an address as the kernel takes it, and its family.
func Sockaddr(at netip.AddrPort) (unix.Sockaddr, int) {
	if at.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}, unix.AF_INET
	}
	return &unix.SockaddrInet6{Addr: at.Addr().As16(), Port: int(at.Port())}, unix.AF_INET6
}

// LocalAddress returns that of an internet socket. One of IPv4 inside IPv6 comes out as IPv4.
func LocalAddress(fd int) (netip.AddrPort, error) { return internetAddress(unix.Getsockname(fd)) }

// PeerAddress is LocalAddress for the other end.
func PeerAddress(fd int) (netip.AddrPort, error) { return internetAddress(unix.Getpeername(fd)) }

func internetAddress(address unix.Sockaddr, err error) (netip.AddrPort, error) {
	switch a := address.(type) {
	case nil:
		return netip.AddrPort{}, err
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port)), nil
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port)), nil
	}
	return netip.AddrPort{}, unix.EAFNOSUPPORT
}

// StopPacing gives a listener's connections the one congestion control that anyone may choose. They are on
// loopback, where the timers of a host's BBR only cost throughput, and they work as well if this fails.
func StopPacing(listener int) {
	_ = unix.SetsockoptString(listener, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
}
