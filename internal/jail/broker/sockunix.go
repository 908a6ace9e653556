package broker

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	familySize  = 2
	maxUnixName = unix.SizeofSockaddrUnix - familySize
)

// abstractName returns the name in an address without a path. It starts with a zero byte, or is empty.
func abstractName(raw []byte) (string, error) {
	if len(raw) < familySize || len(raw) > unix.SizeofSockaddrUnix || binary.NativeEndian.Uint16(raw) != unix.AF_UNIX {
		return "", unix.EINVAL
	}
	return string(raw[familySize:]), nil
}

func unixAddress(name string) []byte {
	return append(binary.NativeEndian.AppendUint16(nil, unix.AF_UNIX), name...)
}

// private returns what an abstract name is on the host, so that the jail cannot pose as a
// service there. A name that a socket has reported stays as it is.
func (n *Network) private(name string) string {
	switch {
	case strings.HasPrefix(name, n.prefix):
		return name
	case len(n.prefix)+len(name)-1 > maxUnixName:
		digest := sha256.Sum256([]byte(name))
		return n.prefix + string(digest[:])
	}
	return n.prefix + name[1:]
}

func (n *Network) bindUnix(c *call, s *held, raw []byte, path string) error {
	if path == "" {
		name, err := abstractName(raw)
		if err != nil {
			return err
		}
		if name == "" {
			name = fmt.Sprintf("\x00%05x", s.inode) // in place of the kernel's choice
		}
		return n.bindName(s, unixAddress(n.private(name)))
	}
	isBound := false
	node, err := c.guard.Bind(c.caller, s.fd, path, func(name string) error {
		err := withAddress(unix.SYS_BIND, s.fd, unixAddress(name))
		isBound = err == nil
		return err
	})
	if err != nil {
		if isBound {
			s.drop()
		}
		return err
	}
	defer unix.Close(node)
	// A link on the way may have been swapped. A socket that lies elsewhere than was judged must never listen.
	bound, err := unixSockets(closedState)
	if id, _ := cookieOf(s.fd); err != nil || id == 0 || socketAt(node, bound) != id {
		s.drop()
		return errors.Join(err, unix.EACCES)
	}
	return nil
}

// connectAbstract looks at who listens, since a process of the host's can read the prefix and use it.
func (n *Network) connectAbstract(socket int, raw []byte) error {
	name, err := abstractName(raw)
	if err != nil || name == "" {
		return unix.EINVAL
	}
	listening, err := unixSockets(listeningState)
	if err != nil {
		return err
	}
	name, isOwn := n.private(name), false
	for _, s := range listening {
		if s.name != name {
			continue
		} else if isOwn = n.owns(s.cookie); !isOwn { // sockets of two types can have one name
			break
		}
	}
	if !isOwn {
		return unix.ECONNREFUSED
	}
	return withAddress(unix.SYS_CONNECT, socket, unixAddress(name))
}
