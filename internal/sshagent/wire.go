// Package sshagent lets a jail sign with the keys in the host's ssh-agent, and do nothing else to it.
// It is linked into the jail's init, so it does not import net.
package sshagent

import (
	"encoding/binary"
	"errors"
	"io"
)

// The types of message, from the agent protocol (draft-ietf-sshm-ssh-agent).
const (
	typeFailure   = 5
	typeList      = 11
	typeKeys      = 12
	typeSign      = 13
	typeSignature = 14
	typeExtension = 27
)

// maxMessage is OpenSSH's own limit.
const maxMessage = 256 << 10

var errSize = errors.New("a message is empty or too long")

// readMessage returns a message without its length. It is never empty.
func readMessage(from io.Reader) ([]byte, error) {
	var header [4]byte
	if _, err := io.ReadFull(from, header[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size == 0 || size > maxMessage {
		return nil, errSize
	}
	message := make([]byte, size)
	_, err := io.ReadFull(from, message)
	return message, err
}

func writeMessage(to io.Writer, message []byte) error {
	_, err := to.Write(appendString(nil, message))
	return err
}

func appendString(out, value []byte) []byte {
	return append(binary.BigEndian.AppendUint32(out, uint32(len(value))), value...)
}

// fields reads SSH's wire format. Once the data has run short, every read gives nothing.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) take(size uint32) []byte {
	if f.short = f.short || uint64(size) > uint64(len(f.rest)); f.short {
		return nil
	}
	taken := f.rest[:size]
	f.rest = f.rest[size:]
	return taken
}

func (f *fields) byte() byte {
	if taken := f.take(1); !f.short {
		return taken[0]
	}
	return 0
}

func (f *fields) number() uint32 {
	if taken := f.take(4); !f.short {
		return binary.BigEndian.Uint32(taken)
	}
	return 0
}

func (f *fields) string() []byte { return f.take(f.number()) }

// isWhole reports whether the reads so far took exactly all of the data.
func (f *fields) isWhole() bool { return !f.short && len(f.rest) == 0 }
