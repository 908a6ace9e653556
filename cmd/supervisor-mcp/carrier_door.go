package main

import (
	"errors"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// A door is a listener for a jail that shares the host's network. Its connections come from that jail's init, one in each message.
type door struct{ *net.UnixConn }

func openDoor(file *os.File) (net.Listener, error) {
	conn, err := net.FileConn(file)
	local, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.Join(err, unix.ENOTSOCK)
	}
	return door{local}, nil
}

func (d door) Addr() net.Addr { return d.LocalAddr() }

func (d door) Accept() (net.Conn, error) {
	for control := make([]byte, unix.CmsgSpace(4)); ; {
		_, size, _, _, err := d.ReadMsgUnix(make([]byte, 1), control)
		if errors.Is(err, io.EOF) {
			select {} // the jail has ended, which is no fault, and the supervisor ends this process
		} else if err != nil {
			return nil, err
		}
		messages, _ := unix.ParseSocketControlMessage(control[:size]) // the kernel wrote them
		if len(messages) == 0 {
			continue // descriptors have run out, and the kernel has closed this one
		}
		if descriptors, _ := unix.ParseUnixRights(&messages[0]); len(descriptors) > 0 {
			file := os.NewFile(uintptr(descriptors[0]), "connection")
			conn, err := net.FileConn(file)
			if file.Close(); err == nil {
				return conn, nil
			}
		}
	}
}
