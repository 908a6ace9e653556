package broker

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// The states of a socket, as bits of a request. A Unix socket that is only bound is closed.
const (
	closedState    = 1 << 7
	listeningState = 1 << 10
)

// diagnose asks the kernel about the sockets of this network namespace. Entries shorter than size are left out.
func diagnose(request []byte, size int, visit func(entry []byte)) error {
	fail := func(err error) error { return fmt.Errorf("ask the kernel who listens (sock_diag): %w", err) }
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return fail(err)
	}
	defer unix.Close(fd)
	header := unix.NlMsghdr{Len: uint32(unix.SizeofNlMsghdr + len(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP}
	if _, err := unix.Write(fd, append(sys.BytesOf(&header), request...)); err != nil {
		return fail(err)
	}
	// The kernel fills no message beyond the larger of this and what a reader has offered.
	for buf := make([]byte, 8<<10); ; {
		n, err := unix.Read(fd, buf)
		if err != nil {
			return fail(err)
		}
		messages, err := syscall.ParseNetlinkMessage(buf[:n])
		if err != nil {
			return fail(err)
		}
		for _, m := range messages {
			switch isEntry := m.Header.Type == unix.SOCK_DIAG_BY_FAMILY; {
			case isEntry && len(m.Data) >= size:
				visit(m.Data)
			case !isEntry && len(m.Data) >= 4 && binary.NativeEndian.Uint32(m.Data) != 0:
				return fail(unix.Errno(-binary.NativeEndian.Uint32(m.Data)))
			case !isEntry:
				return nil
			}
		}
	}
}

// attribute returns the value of one among netlink's attributes, or nothing.
func attribute(list []byte, kind uint16) string {
	for head := (unix.NlAttr{}); copy(sys.BytesOf(&head), list) == unix.SizeofNlAttr; {
		end := min(max(int(head.Len), unix.SizeofNlAttr), len(list))
		if head.Type == kind {
			return string(list[unix.SizeofNlAttr:end])
		}
		list = list[min((end+unix.NLA_ALIGNTO-1)&^(unix.NLA_ALIGNTO-1), len(list)):]
	}
	return ""
}

// A cookie is a socket's number, which the kernel never gives out again.
type cookie uint64

func cookieOf(fd int) (cookie, error) {
	n, err := unix.GetsockoptUint64(fd, unix.SOL_SOCKET, unix.SO_COOKIE)
	return cookie(n), err
}

func joinCookie(halves [2]uint32) cookie { return cookie(halves[1])<<32 | cookie(halves[0]) }

// socketFile is the file of a Unix socket as the kernel reports it: by the low half of its inode's number.
type socketFile struct{ inode, device uint32 }

type unixSocket struct {
	cookie cookie
	name   string
	file   socketFile
}

func unixSockets(states uint32) (found []unixSocket, err error) {
	const showName, showFile, nameAttribute, fileAttribute = 1, 2, 0, 1
	request := struct { // struct unix_diag_req
		family  uint8
		_       [3]byte
		states  uint32
		_, show uint32
		_       [2]uint32
	}{family: unix.AF_UNIX, states: states, show: showName | showFile}
	var head struct{ _, cookie [2]uint32 } // struct unix_diag_msg
	err = diagnose(sys.BytesOf(&request), len(sys.BytesOf(&head)), func(entry []byte) {
		rest := entry[copy(sys.BytesOf(&head), entry):]
		socket := unixSocket{cookie: joinCookie(head.cookie), name: attribute(rest, nameAttribute)}
		copy(sys.BytesOf(&socket.file), attribute(rest, fileAttribute))
		found = append(found, socket)
	})
	return found, err
}

// socketAt returns the socket among those that is bound to a pinned file, or zero.
func socketAt(node int, among []unixSocket) cookie {
	var st unix.Statx_t
	if unix.Statx(node, "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_MNT_ID, &st) != nil {
		return 0
	}
	for _, s := range among {
		if s.file.inode == uint32(st.Ino) && s.file.device != 0 {
			const minorBits = 20
			major, minor := s.file.device>>minorBits, s.file.device&(1<<minorBits-1)
			if major == st.Dev_major && minor == st.Dev_minor || isMountOf(st.Mnt_id, major, minor) {
				return s.cookie
			}
		}
	}
	return 0
}

// isMountOf knows a file system's own device, where stat gives another, as on btrfs and overlayfs.
func isMountOf(mount uint64, major, minor uint32) bool {
	table, _ := sys.ReadFile(unix.AT_FDCWD, "/proc/self/mountinfo", 0, 64<<20) // then no line matches
	for line := range strings.Lines(string(table)) {
		if fields := strings.SplitN(line, " ", 4); len(fields) == 4 && fields[0] == strconv.FormatUint(mount, 10) {
			return fields[2] == fmt.Sprintf("%d:%d", major, minor)
		}
	}
	return false
}

// inetID is struct inet_diag_sockid.
type inetID struct {
	port, _    [2]byte
	address, _ [16]byte
	device     uint32
	cookie     [2]uint32
}

type tcpListener struct {
	cookie  cookie
	address netip.Addr
	device  uint32
	// only6 says that it takes no IPv4 connection.
	only6 bool
}

// tcpListeners returns those on a port, or with zero on any.
func tcpListeners(port uint16) (found []tcpListener, err error) {
	const only6Attribute = 11 // INET_DIAG_SKV6ONLY
	request := struct {       // struct inet_diag_req_v2
		family, protocol, _, _ uint8
		states                 uint32
		id                     inetID
	}{protocol: unix.IPPROTO_TCP, states: listeningState}
	binary.BigEndian.PutUint16(request.id.port[:], port)
	var head struct { // struct inet_diag_msg
		family, _, _, _ uint8
		id              inetID
		_               [5]uint32
	}
	for _, request.family = range [...]uint8{unix.AF_INET, unix.AF_INET6} {
		if err := diagnose(sys.BytesOf(&request), len(sys.BytesOf(&head)), func(entry []byte) {
			rest := entry[copy(sys.BytesOf(&head), entry):]
			l := tcpListener{cookie: joinCookie(head.id.cookie), address: netip.AddrFrom16(head.id.address).Unmap(), device: head.id.device}
			if head.family == unix.AF_INET {
				l.address = netip.AddrFrom4([4]byte(head.id.address[:]))
			}
			l.only6 = attribute(rest, only6Attribute) == "\x01"
			found = append(found, l)
		}); err != nil {
			return nil, err
		}
	}
	return found, nil
}
