package broker

import (
	"bytes"
	"unsafe"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// notification is struct seccomp_notif.
type notification struct {
	id     uint64
	thread uint32
	_      uint32
	call   int32
	_      uint32
	_      uint64
	args   [6]uint64
}

// response is struct seccomp_notif_resp.
type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// injection is struct seccomp_notif_addfd.
type injection struct {
	id       uint64
	flags    uint32
	source   uint32
	_        uint32
	newFlags uint32
}

// listener is the broker's end of one trap filter.
type listener int

func (l listener) ioctl(request uintptr, arg unsafe.Pointer) (int, error) {
	result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l), request, uintptr(arg))
	return int(result), sys.Err(errno)
}

// wakeInPlace asks the kernel to run the broker on the caller's processor and the
// caller on the broker's. Kernels before 6.6 refuse, and are only slower.
func (l listener) wakeInPlace() {
	_ = unix.IoctlSetInt(int(l), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
}

func (l listener) receive(n *notification) error {
	*n = notification{}
	_, err := l.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(n))
	return err
}

// waiting reports whether the caller is still held in the call, and so whether
// its thread's number still means that thread.
func (l listener) waiting(id uint64) bool {
	_, err := l.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&id))
	return err == nil
}

// respond can fail only when the caller is dead.
func (l listener) respond(r response) {
	_, _ = l.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r))
}

// inject gives the caller a copy of fd and returns its number there. With finish,
// that number is also the call's result.
func (l listener) inject(id uint64, fd int, closeOnExec, finish bool) (int, error) {
	in := injection{id: id, source: uint32(fd)}
	if closeOnExec {
		in.newFlags = unix.O_CLOEXEC
	}
	if finish {
		in.flags = unix.SECCOMP_ADDFD_FLAG_SEND
	}
	return l.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&in))
}

// memory is the address space of a trapped thread.
type memory int

func (m memory) transfer(call uintptr, address uint64, buf []byte) error {
	if len(buf) == 0 {
		return nil
	}
	local := unix.Iovec{Base: &buf[0], Len: uint64(len(buf))}
	remote := unix.RemoteIovec{Base: uintptr(address), Len: len(buf)}
	n, _, errno := unix.Syscall6(call, uintptr(m), uintptr(unsafe.Pointer(&local)), 1, uintptr(unsafe.Pointer(&remote)), 1, 0)
	if errno == 0 && int(n) < len(buf) {
		errno = unix.EFAULT
	}
	return sys.Err(errno)
}

func (m memory) read(address uint64, buf []byte) error {
	return m.transfer(unix.SYS_PROCESS_VM_READV, address, buf)
}

func (m memory) write(address uint64, buf []byte) error {
	return m.transfer(unix.SYS_PROCESS_VM_WRITEV, address, buf)
}

// text copies a C string that fits in buf. No read crosses a page, since the
// next one may be unmapped, and the first is short, as most paths are.
func (m memory) text(address uint64, buf []byte) (string, error) {
	const smallestPage = 4096
	for filled, want := 0, 256; filled < len(buf); want = len(buf) {
		at := address + uint64(filled)
		part := buf[filled:min(len(buf), filled+want, filled+int(smallestPage-at%smallestPage))]
		if err := m.read(at, part); err != nil {
			return "", err
		}
		if end := bytes.IndexByte(part, 0); end >= 0 {
			return string(buf[:filled+end]), nil
		}
		filled += len(part)
	}
	return "", unix.ENAMETOOLONG
}
