// Package wire is the protocol on the private socket between the supervisor and
// a jail's init.
package wire

import (
	"encoding/binary"
	"errors"
	"io"
	"reflect"
	"sync"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

const (
	maxMessage     = 128 << 20
	maxDescriptors = 8
	headerSize     = 4
)

// ErrTooLarge is the error of sending more than maxMessage bytes.
var ErrTooLarge = errors.New("a message to or from the jail may hold at most 128 MiB")

// Conn sends messages of type Out and receives messages of type In, each with
// any descriptors. Send is safe for concurrent use; Receive is not.
type Conn[Out, In any] struct {
	FD int

	sending sync.Mutex
}

// Send writes one message. It blocks while the other end is not reading.
func (c *Conn[Out, In]) Send(message *Out, descriptors ...int) error {
	frame := encode(make([]byte, headerSize, 256), reflect.ValueOf(message).Elem())
	if len(frame) > maxMessage {
		return ErrTooLarge
	}
	binary.LittleEndian.PutUint32(frame, uint32(len(frame)-headerSize))
	var rights []byte
	if len(descriptors) > 0 {
		rights = unix.UnixRights(descriptors...)
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	for len(frame) > 0 {
		n, err := unix.SendmsgN(c.FD, frame, rights, nil, unix.MSG_NOSIGNAL)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return err
		}
		frame, rights = frame[n:], nil
	}
	return nil
}

// Receive reads one message. It returns io.EOF once the other end is gone.
func (c *Conn[Out, In]) Receive() (*In, []int, error) {
	var header [headerSize]byte
	descriptors, err := c.read(header[:], make([]byte, unix.CmsgSpace(4*maxDescriptors)))
	message := new(In)
	if size := binary.LittleEndian.Uint32(header[:]); err == nil && size > maxMessage {
		err = errMalformed
	} else if err == nil {
		body := make([]byte, size)
		if _, err = c.read(body, nil); err == nil {
			err = Unmarshal(body, message)
		}
	}
	if err != nil {
		sys.CloseAll(descriptors)
		return nil, nil, err
	}
	return message, descriptors, nil
}

func (c *Conn[Out, In]) read(buf, control []byte) (descriptors []int, err error) {
	for len(buf) > 0 {
		n, controlSize, _, _, err := unix.Recvmsg(c.FD, buf, control, unix.MSG_CMSG_CLOEXEC|unix.MSG_WAITALL)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case errors.Is(err, unix.ECONNRESET), err == nil && n == 0:
			return descriptors, io.EOF
		case err != nil:
			return descriptors, err
		}
		messages, _ := unix.ParseSocketControlMessage(control[:controlSize]) // the kernel wrote them
		for i := range messages {
			received, _ := unix.ParseUnixRights(&messages[i])
			descriptors = append(descriptors, received...)
		}
		buf = buf[n:]
	}
	return descriptors, nil
}

// Close closes the socket. Later sends fail.
//
// Precondition: nobody is receiving.
func (c *Conn[Out, In]) Close() {
	c.sending.Lock()
	defer c.sending.Unlock()
	unix.Close(c.FD)
	c.FD = -1
}
