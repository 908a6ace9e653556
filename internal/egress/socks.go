package egress

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/netip"
	"slices"
	"syscall"

	"supervisor/internal/hostrule"
)

// The numbers of RFC 1928.
const (
	socksVersion = 5

	methodOpen, methodNone = 0, 0xff
	commandConnect         = 1

	addressIPv4, addressName, addressIPv6 = 1, 3, 4
)

// A socksReply says how a request ended. SOCKS has no room for a text.
type socksReply byte

const (
	replySuccess     socksReply = 0
	replyFailure     socksReply = 1
	replyForbidden   socksReply = 2
	replyUnreachable socksReply = 4
	replyRefused     socksReply = 5
	replyBadCommand  socksReply = 7
	replyBadAddress  socksReply = 8
)

// bytes names no bound address, which would be the host's.
func (r socksReply) bytes() []byte {
	return []byte{socksVersion, byte(r), 0, addressIPv4, 0, 0, 0, 0, 0, 0}
}

func (p *Proxy) serveSOCKS(ctx context.Context, client *stream) {
	if !readGreeting(client.in) {
		client.send([]byte{socksVersion, methodNone})
		client.linger()
		return
	}
	client.send([]byte{socksVersion, methodOpen})
	target, reply := readSOCKSRequest(client.in)
	if reply == replySuccess {
		reply = replyFor(p.reach(ctx, client, target, replySuccess.bytes()))
	}
	if reply != replySuccess && client.send(reply.bytes()) {
		client.linger()
	}
}

func replyFor(err error) socksReply {
	switch {
	case err == nil:
		return replySuccess
	case statusOf(err) == statusForbidden:
		return replyForbidden
	case errors.Is(err, syscall.ECONNREFUSED):
		return replyRefused
	}
	return replyUnreachable
}

// readGreeting reports whether the client can do without authentication.
func readGreeting(in *bufio.Reader) bool {
	r := socksReader{in: in}
	return r.byte() == socksVersion && slices.Contains(r.bytes(int(r.byte())), methodOpen) && r.err == nil
}

// readSOCKSRequest returns the target of a CONNECT, or the reply that refuses the request.
func readSOCKSRequest(in *bufio.Reader) (hostrule.Target, socksReply) {
	r := socksReader{in: in}
	version, command, _, kind := r.byte(), r.byte(), r.byte(), r.byte()
	var host string
	switch {
	case r.err != nil || version != socksVersion:
		return hostrule.Target{}, replyFailure
	case command != commandConnect:
		return hostrule.Target{}, replyBadCommand
	case kind == addressIPv4:
		host = netip.AddrFrom4([4]byte(r.bytes(4))).String()
	case kind == addressIPv6:
		host = netip.AddrFrom16([16]byte(r.bytes(16))).String()
	case kind == addressName:
		host = string(r.bytes(int(r.byte())))
	default:
		return hostrule.Target{}, replyBadAddress
	}
	target, err := hostrule.NewTarget(host, binary.BigEndian.Uint16(r.bytes(2)))
	if err != nil || r.err != nil {
		return hostrule.Target{}, replyFailure
	}
	return target, replySuccess
}

// socksReader keeps the first error, and returns zeros after it.
type socksReader struct {
	in  *bufio.Reader
	err error
}

func (r *socksReader) bytes(n int) []byte {
	data := make([]byte, n)
	if r.err == nil {
		_, r.err = io.ReadFull(r.in, data)
	}
	return data
}

func (r *socksReader) byte() byte { return r.bytes(1)[0] }
