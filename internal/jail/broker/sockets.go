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
	const maxSize = 128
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
	if network := c.overseer.Network(); network != nil {
		return result{}, network.onCopy(c, unix.EACCES, unix.EINVAL, network.bind)
	}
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
	if network := c.overseer.Network(); network != nil {
		return result{}, network.onCopy(c, unix.ENETUNREACH, unix.EISCONN, network.connect)
	}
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
		return result{}, withAddress(unix.SYS_CONNECT, socket, raw)
	}
	return result{}, c.connectToFile(socket, path, nil)
}

// withAddress is bind or connect.
func withAddress(call uintptr, socket int, raw []byte) error {
	_, _, errno := unix.Syscall(call, uintptr(socket), uintptr(unsafe.Pointer(unsafe.SliceData(raw))), uintptr(len(raw)))
	return sys.Err(errno)
}

// connectToFile admits a socket file that only the jail can have bound. No second socket
// can ever be bound to it. shared is nil if the jail has a network of its own.
func (c *call) connectToFile(socket int, untrusted string, shared *Network) error {
	node, path, err := c.guard.PinSocket(c.caller, untrusted)
	if err != nil {
		return err
	}
	defer unix.Close(node)
	var st unix.Stat_t
	if err := unix.Fstat(node, &st); err != nil {
		return err
	} else if st.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return unix.ECONNREFUSED
	}
	isPrivate := c.guard.Rules().Judge(pathguard.Read, path, pathguard.Special).Zone() == pathguard.Private && st.Nlink > 0
	if shared != nil || !isPrivate {
		listening, err := unixSockets(listeningState)
		if err != nil {
			return err
		}
		if server := socketAt(node, listening); server == 0 || shared != nil && !shared.owns(server) {
			// To the caller it is a socket that nobody listens on, which it may well be.
			if server != 0 || !isPrivate && shared == nil {
				c.overseer.Refused(&pathguard.Refusal{Op: pathguard.Connect, Path: path, Rule: pathguard.RuleHostSocket}, nil)
			}
			return unix.ECONNREFUSED
		}
	}
	return unix.Connect(socket, &unix.SockaddrUnix{Name: sys.FDPath(node)})
}

// listen is listen(A: socket, B: backlog).
func (c *call) listen() error { return c.overseer.Network().listen(c) }

// withoutDatagrams turns a datagram socket's type into one that keeps message
// boundaries but can send only to its connected peer.
func (c *call) withoutDatagrams() (kind int, closeOnExec bool) {
	flags := c.int(filter.B)
	return unix.SOCK_SEQPACKET | unix.SOCK_CLOEXEC | flags&unix.SOCK_NONBLOCK, flags&unix.SOCK_CLOEXEC != 0
}

// socket is socket(A: family, B: type, C: protocol). A jail with a network of its own traps only Unix datagrams.
func (c *call) socket() (result, error) {
	if network := c.overseer.Network(); network != nil {
		return network.socket(c)
	}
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
