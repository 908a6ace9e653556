package hostrule

import "net/netip"

// A block is a range of addresses of one family: the first bytes of its prefix, and the prefix's length in bits.
// Unlike a netip.Prefix, it needs no work at start-up.
type block struct {
	start string
	bits  int
}

// specialIPv4 follows IANA's registry of special-purpose addresses.
var specialIPv4 = [...]block{
	{"\x00", 8},              // 0.0.0.0, this network
	{"\x0a", 8},              // 10.0.0.0, private
	{"\x64\x40", 10},         // 100.64.0.0, carrier-grade NAT and overlay networks
	{"\x7f", 8},              // 127.0.0.0, loopback
	{"\xa8\x3f\x81\x10", 32}, // 168.63.129.16, Azure's host agent, which is local though the registry says nothing
	{"\xa9\xfe", 16},         // 169.254.0.0, link-local and cloud metadata
	{"\xac\x10", 12},         // 172.16.0.0, private
	{"\xc0\x00\x00", 24},     // 192.0.0.0, protocol assignments
	{"\xc0\x00\x02", 24},     // 192.0.2.0, documentation
	{"\xc0\x58\x63", 24},     // 192.88.99.0, 6to4 relays
	{"\xc0\xa8", 16},         // 192.168.0.0, private
	{"\xc6\x12", 15},         // 198.18.0.0, benchmarks
	{"\xc6\x33\x64", 24},     // 198.51.100.0, documentation
	{"\xcb\x00\x71", 24},     // 203.0.113.0, documentation
	{"\xe0", 3},              // 224.0.0.0, multicast, reserved and broadcast
}

// specialIPv6 are the exceptions within globalIPv6.
var specialIPv6 = [...]block{
	{"\x20\x01", 23},         // 2001::, protocol assignments and Teredo
	{"\x20\x01\x0d\xb8", 32}, // 2001:db8::, documentation
	{"\x3f\xff", 20},         // 3fff::, documentation
}

var (
	globalIPv6 = block{"\x20", 3}
	nat64      = block{"\x00\x64\xff\x9b", 96}
	sixToFour  = block{"\x20\x02", 16}
)

func (b block) contains(address netip.Addr) bool {
	var bytes [16]byte
	copy(bytes[:], b.start)
	start := netip.AddrFrom16(bytes)
	if address.Is4() {
		start = netip.AddrFrom4([4]byte(bytes[:]))
	}
	return netip.PrefixFrom(start, b.bits).Contains(address)
}

// carried returns the IPv4 address to which an IPv4-mapped, NAT64 or 6to4 address leads, and any other as it is.
func carried(address netip.Addr) netip.Addr {
	address = address.Unmap()
	switch bytes := address.As16(); {
	case address.Is6() && nat64.contains(address):
		return netip.AddrFrom4([4]byte(bytes[12:]))
	case address.Is6() && sixToFour.contains(address):
		return netip.AddrFrom4([4]byte(bytes[2:]))
	}
	return address
}

// IsPublic reports whether an address lies on the Internet, and not on this machine or a network around it.
func IsPublic(address netip.Addr) bool {
	address = carried(address)
	special := specialIPv4[:]
	if !address.Is4() {
		if special = specialIPv6[:]; !globalIPv6.contains(address) {
			return false
		}
	}
	for _, b := range special {
		if b.contains(address) {
			return false
		}
	}
	return true
}

// Loopbacks returns what "localhost" means.
func Loopbacks() []netip.Addr {
	return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
}
