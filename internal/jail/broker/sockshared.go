package broker

import (
	"crypto/rand"
	"errors"
	"net/netip"
	"sync"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/filter"
)

// Network is the wall of a jail that shares the host's network namespace. Commands can
// neither make a socket nor bind, listen or connect. The broker does each on a copy that
// it keeps from the socket's making, since a container may forbid borrowing one later.
//
// Invariant: a socket is connected only to a listener that this Network made.
type Network struct {
	// prefix keeps the jail's abstract names apart from the host's.
	prefix string
	copies copies

	// listening is held from the check of a port until its new listener is known.
	listening sync.RWMutex
	listeners map[cookie]uint64 // with the inode of each
	pruneAt   int
	doors     map[netip.AddrPort]int

	passage passage
}

// NewNetwork returns the network of one jail, for all its brokers.
func NewNetwork() *Network {
	return &Network{
		prefix: "\x00" + rand.Text()[:12] + "/", listeners: map[cookie]uint64{}, doors: map[netip.AddrPort]int{},
		copies: copies{held: map[uint64]*held{}}, passage: passage{listeners: map[netip.Addr]int{}},
	}
}

const (
	typeMask       = 0xf
	loopbackDevice = 1
)

// newSocket ties an internet socket to the loopback device, which only a capability can undo.
// Whatever address it gets then, no packet of it leaves the machine or comes from outside.
func newSocket(family, kind, protocol int) (int, error) {
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, protocol)
	if err != nil || family != unix.AF_INET && family != unix.AF_INET6 {
		return fd, err
	}
	if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX, loopbackDevice); err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// admit returns the type of socket that a jail gets when it asks for one.
func admit(family, kind, protocol int) (int, error) {
	switch isInternet := family == unix.AF_INET || family == unix.AF_INET6; {
	case family == unix.AF_UNIX && (kind == unix.SOCK_DGRAM || kind == unix.SOCK_RAW):
		return unix.SOCK_SEQPACKET, nil
	case family == unix.AF_UNIX,
		family == unix.AF_NETLINK && protocol == unix.NETLINK_ROUTE, // it lists interfaces, and changes none without a capability
		isInternet && kind == unix.SOCK_STREAM && (protocol == 0 || protocol == unix.IPPROTO_TCP),
		isInternet && kind == unix.SOCK_DGRAM && (protocol == 0 || protocol == unix.IPPROTO_UDP):
		return kind, nil
	case isInternet || family == unix.AF_NETLINK:
		return 0, unix.EPROTONOSUPPORT
	}
	return 0, unix.EAFNOSUPPORT
}

func (n *Network) socket(c *call) (result, error) {
	family, flags, protocol := c.int(filter.A), c.int(filter.B), c.int(filter.C)
	kind, err := admit(family, flags&typeMask, protocol)
	if err != nil {
		return result{}, err
	}
	fd, err := newSocket(family, kind|flags&^typeMask, protocol)
	if err != nil {
		return result{}, err
	}
	if family != unix.AF_NETLINK && kind == unix.SOCK_DGRAM {
		err = silence(fd)
	} else {
		err = n.copies.keep(fd, family, int(c.memory))
	}
	if err != nil {
		unix.Close(fd)
		return result{}, err
	}
	return result{kind: give, fd: fd, closeOnExec: flags&unix.SOCK_CLOEXEC != 0}, nil
}

// silence leaves a UDP socket good only for asking about interfaces, which is what Java and
// the C library make one for. It cannot send, and drops all that it is sent.
func silence(fd int) error {
	if err := unix.Shutdown(fd, unix.SHUT_WR); err != nil && !errors.Is(err, unix.ENOTCONN) { // it takes effect even so
		return err
	}
	dropAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
	if err := unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &dropAll); err != nil {
		return err
	}
	return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_LOCK_FILTER, 1)
}

// onCopy runs bind or connect on the copy of the caller's socket. The errors are for a socket that has none.
func (n *Network) onCopy(c *call, ifUDP, otherwise unix.Errno, do func(c *call, s *held, raw []byte, path string) error) error {
	raw, path, err := c.address()
	if err != nil {
		return err
	}
	s, other, err := n.copies.take(c)
	switch {
	case err != nil:
		return err
	case s == nil && other.isUDP:
		return ifUDP
	case s == nil:
		return otherwise
	}
	defer s.release()
	return do(c, s, raw, path)
}

func (n *Network) bind(c *call, s *held, raw []byte, path string) error {
	switch s.family {
	case unix.AF_NETLINK:
		defer s.drop()
		return withAddress(unix.SYS_BIND, s.fd, raw)
	case unix.AF_UNIX:
		return n.bindUnix(c, s, raw, path)
	}
	return n.bindTCP(s, raw)
}

// bindName binds a port or an abstract name. The copy of a socket that the jail has closed may still hold it.
func (n *Network) bindName(s *held, raw []byte) error {
	err := withAddress(unix.SYS_BIND, s.fd, raw)
	if errors.Is(err, unix.EADDRINUSE) && n.copies.dropClosedNames() {
		err = withAddress(unix.SYS_BIND, s.fd, raw)
	}
	if err == nil {
		s.isNamed.Store(true)
	}
	return err
}

func (n *Network) listen(c *call) error {
	s, other, err := n.copies.take(c)
	switch {
	case err != nil:
		return err
	case s == nil && n.isListener(other.inode):
		return nil // a worker that has inherited it; the first backlog stays
	case s == nil:
		return unix.EINVAL
	}
	defer s.release()
	if s.family == unix.AF_INET || s.family == unix.AF_INET6 {
		return n.listenTCP(s, c.int(filter.B))
	}
	if err = n.Listen(s.fd, c.int(filter.B)); err == nil {
		s.drop()
	}
	return err
}

func (n *Network) connect(c *call, s *held, raw []byte, path string) (err error) {
	switch {
	case s.family == unix.AF_NETLINK:
		err = withAddress(unix.SYS_CONNECT, s.fd, raw) // any peer but the kernel takes a capability
	case s.family != unix.AF_UNIX:
		return n.connectTCP(s, raw)
	case path != "":
		err = c.connectToFile(s.fd, path, n)
	default:
		err = n.connectAbstract(s.fd, raw)
	}
	if err == nil {
		s.drop()
	}
	return err
}
