package broker

import (
	"bytes"
	"encoding/binary"
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/filter"
	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
)

// address copies the socket address (B: address, C: size), and returns the path
// in it if it names a Unix socket in the file system.
func (c *call) address() (raw []byte, path string, err error) {
	const maxSize, familySize = 128, 2
	size := c.int(filter.C)
	if size < 0 || size > maxSize {
		return nil, "", unix.EINVAL
	}
	raw = c.buffer[:size]
	if err := c.memory.read(c.args[filter.B], raw); err != nil {
		return nil, "", err
	}
	if size > familySize && binary.NativeEndian.Uint16(raw) == unix.AF_UNIX {
		name, _, _ := bytes.Cut(raw[familySize:], []byte{0})
		path = string(name)
	}
	return raw, path, c.confirm()
}

// bind keeps a socket from taking a guarded name. The kernel must make the call,
// since a socket reports the address as it was given. A caller that swaps the
// address in between gains a socket file in a writable place, which holds no bytes.
func (c *call) bind() (result, error) {
	if _, path, err := c.address(); err == nil && path != "" {
		err := c.guard.MayBind(c.caller, pathguard.Name{Dir: unix.AT_FDCWD, Untrusted: path})
		if _, refused := errors.AsType[*pathguard.Refusal](err); refused {
			return result{}, err
		}
	}
	return result{kind: proceed}, nil
}

// connect is connect(A: socket, B, C), where Landlock cannot tell the jail's
// sockets from a host's socket that lies in the workspace.
func (c *call) connect() (result, error) {
	raw, path, err := c.address()
	if err != nil {
		return result{}, err
	}
	pid, err := c.caller.Process()
	if err != nil {
		return result{}, err
	}
	socket, err := sys.Borrow(pid, c.int(filter.A))
	if err != nil {
		return result{}, err
	}
	defer unix.Close(socket)
	if path == "" {
		_, _, errno := unix.Syscall(unix.SYS_CONNECT, uintptr(socket), uintptr(unsafe.Pointer(&c.buffer)), uintptr(len(raw)))
		return result{}, sys.Err(errno)
	}
	node, resolved, err := c.guard.PinSocket(c.caller, path)
	if err != nil {
		return result{}, err
	}
	defer unix.Close(node)
	if err := c.checkListener(node, resolved); err != nil {
		return result{}, err
	}
	return result{}, unix.Connect(socket, &unix.SockaddrUnix{Name: sys.FDPath(node)})
}

// checkListener admits a socket file that only the jail can have bound.
func (c *call) checkListener(node int, path string) error {
	var st unix.Stat_t
	if err := unix.Fstat(node, &st); err != nil {
		return err
	}
	if c.guard.Rules().Judge(pathguard.Read, path, pathguard.Special).Zone() == pathguard.Private && st.Nlink > 0 {
		return nil
	}
	if st.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return unix.ECONNREFUSED
	}
	if own, err := isBoundHere(&st); own || err != nil {
		return err
	}
	// To the caller it is a socket that nobody listens on, which it may well be.
	c.overseer.Refused(&pathguard.Refusal{Op: pathguard.Connect, Path: path, Rule: pathguard.RuleHostSocket}, nil)
	return unix.ECONNREFUSED
}

// withoutDatagrams turns a datagram socket's type into one that keeps message
// boundaries but can send only to its connected peer.
func (c *call) withoutDatagrams() (kind int, closeOnExec bool) {
	flags := c.int(filter.B)
	return unix.SOCK_SEQPACKET | unix.SOCK_CLOEXEC | flags&unix.SOCK_NONBLOCK, flags&unix.SOCK_CLOEXEC != 0
}

// socket is socket(A: AF_UNIX, B: a datagram type, C: protocol).
func (c *call) socket() (result, error) {
	kind, closeOnExec := c.withoutDatagrams()
	fd, err := unix.Socket(unix.AF_UNIX, kind, c.int(filter.C))
	return result{kind: give, fd: fd, closeOnExec: closeOnExec}, err
}

// socketPair is socket with D: where the two descriptors go.
func (c *call) socketPair() (result, error) {
	kind, closeOnExec := c.withoutDatagrams()
	pair, err := unix.Socketpair(unix.AF_UNIX, kind, c.int(filter.C))
	if err != nil {
		return result{}, err
	}
	defer sys.CloseAll(pair[:])
	var numbers [2]int32
	for i, fd := range pair {
		number, err := c.listener.inject(c.id, fd, closeOnExec, false)
		if err != nil {
			return result{}, err
		}
		numbers[i] = int32(number)
	}
	return result{}, c.memory.write(c.args[filter.D], sys.BytesOf(&numbers))
}
