package broker

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// What is judged is what the kernel gets, and that is on loopback.
func FuzzAddress(f *testing.F) {
	for _, at := range [...]string{"127.0.0.1:80", "0.0.0.0:1", "192.0.2.1:443", "[::1]:8", "[::]:8", "[::ffff:127.0.0.1]:8", "[::ffff:192.0.2.1]:8", "[fe80::1]:8"} {
		address := netip.MustParseAddrPort(at)
		f.Add(true, rawAddress(unix.AF_INET6, address))
		f.Add(false, rawAddress(unix.AF_INET, address))
	}
	f.Fuzz(func(t *testing.T, is6 bool, raw []byte) {
		family := map[bool]int{false: unix.AF_INET, true: unix.AF_INET6}[is6]
		at, err := parseAddress(family, raw)
		if err != nil {
			return
		}
		if again, err := parseAddress(family, rawAddress(family, at)); again != at || err != nil {
			t.Fatalf("%v became %v (%v)", at, again, err)
		}
		if to, err := destination(at); err == nil && (!to.Addr().IsLoopback() || to.Port() == 0) {
			t.Fatalf("%v leads to %v", at, to)
		}
	})
}

func FuzzAttribute(f *testing.F) {
	f.Add([]byte("\x05\x00\x00\x00a\x00\x00\x00\x06\x00\x01\x00bc"), uint16(1))
	f.Add([]byte("\x00\x00\x00\x00\xff\xff\x01\x00"), uint16(1))
	f.Fuzz(func(t *testing.T, list []byte, kind uint16) {
		if value := attribute(list, kind); !strings.Contains(string(list), value) {
			t.Fatalf("%q is not in %q", value, list)
		}
	})
}

func FuzzAbstractName(f *testing.F) {
	f.Add("/tmp/.X11-unix/X0")
	f.Add(strings.Repeat("x", maxUnixName-1))
	n := NewNetwork()
	f.Fuzz(func(t *testing.T, rest string) {
		name, err := abstractName(unixAddress("\x00" + rest))
		if own := n.private("\x00" + rest); err == nil && (name != "\x00"+rest || !strings.HasPrefix(own, n.prefix) || len(own) > maxUnixName || n.private(own) != own) {
			t.Fatalf("%q became %q", name, own)
		}
	})
}

func TestOnlyGuardedKindsOfSocketAreMade(t *testing.T) {
	for _, c := range []struct {
		family, kind, protocol int
		want                   error
	}{
		{unix.AF_INET6, unix.SOCK_STREAM, unix.IPPROTO_TCP, nil},
		{unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_ROUTE, nil},
		{unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP, unix.EPROTONOSUPPORT},
		{unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_SCTP, unix.EPROTONOSUPPORT},
		{unix.AF_INET6, unix.SOCK_SEQPACKET, 0, unix.EPROTONOSUPPORT},
		{unix.AF_INET, unix.SOCK_DGRAM, unix.IPPROTO_ICMP, unix.EPROTONOSUPPORT},
		{unix.AF_INET, unix.SOCK_DGRAM, unix.IPPROTO_UDPLITE, unix.EPROTONOSUPPORT},
		{unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_USERSOCK, unix.EPROTONOSUPPORT},
		{unix.AF_VSOCK, unix.SOCK_STREAM, 0, unix.EAFNOSUPPORT},
	} {
		if _, err := admit(c.family, c.kind, c.protocol); !errors.Is(err, c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
