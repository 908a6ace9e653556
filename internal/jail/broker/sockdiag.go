package broker

import (
	"bytes"
	"encoding/binary"
	"syscall"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// diagRequest is struct unix_diag_req behind its netlink header.
type diagRequest struct {
	header unix.NlMsghdr
	family uint8
	_      [3]byte
	states uint32
	_      uint32
	show   uint32
	_      [2]uint32
}

const (
	showFile      = 2  // UDIAG_SHOW_VFS
	fileAttribute = 1  // UNIX_DIAG_VFS
	diagSize      = 16 // struct unix_diag_msg
	listening     = 10 // TCP_LISTEN
)

// isBoundHere reports whether a socket of this network namespace listens on the
// socket file st. The kernel reports only the low half of the inode's number.
func isBoundHere(st *unix.Stat_t) (bool, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return false, err
	}
	defer unix.Close(fd)
	request := diagRequest{family: unix.AF_UNIX, states: 1 << listening, show: showFile}
	request.header = unix.NlMsghdr{
		Len: uint32(len(sys.BytesOf(&request))), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST | unix.NLM_F_DUMP,
	}
	if _, err := unix.Write(fd, sys.BytesOf(&request)); err != nil {
		return false, err
	}
	const attributeSize, minorBits = 12, 20
	order := binary.NativeEndian
	want := order.AppendUint16(order.AppendUint16(nil, attributeSize), fileAttribute)
	want = order.AppendUint32(order.AppendUint32(want, uint32(st.Ino)), unix.Major(st.Dev)<<minorBits|unix.Minor(st.Dev))
	for buf := make([]byte, 32<<10); ; {
		n, err := unix.Read(fd, buf)
		if err != nil {
			return false, err
		}
		messages, err := syscall.ParseNetlinkMessage(buf[:n])
		if err != nil {
			return false, err
		}
		for _, message := range messages {
			if message.Header.Type != unix.SOCK_DIAG_BY_FAMILY || len(message.Data) < diagSize {
				return false, nil
			}
			if bytes.HasPrefix(message.Data[diagSize:], want) {
				return true, nil
			}
		}
	}
}
