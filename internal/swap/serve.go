package swap

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"supervisor/internal/egress"
	"supervisor/internal/hostrule"
)

const (
	handshakeTimeout = 30 * time.Second
	http1            = "http/1.1"
)

// connection is a client on its way to a secret's host.
type connection struct {
	*Swapper
	target hostrule.Target
	client *peer
	// server is nil if it cannot be reached or trusted, and failure then says why.
	server  *peer
	failure error
	// encrypted says that both peers are the inside of TLS.
	encrypted bool
}

// Serve implements egress.Interceptor.
func (s *Swapper) Serve(ctx context.Context, client net.Conn, target hostrule.Target, dial egress.Dial) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer egress.CloseWith(ctx, client)()
	c := &connection{Swapper: s, target: target, client: newPeer(client)}
	// The server is dialled at once, since in some protocols it speaks first.
	if server, err := dial(ctx); err != nil {
		c.failure = err
	} else {
		defer egress.CloseWith(ctx, server)()
		c.server = newPeer(server)
	}
	spoken := sniff(c.client, c.server)
	if spoken == speaksTLS {
		switch err := c.decrypt(ctx); {
		case err == nil:
			spoken = sniff(c.client, c.server)
		case !errors.Is(err, errForeignProtocol):
			return
		}
	}
	switch {
	case c.server == nil:
		if spoken == speaksHTTP {
			refusal{http.StatusBadGateway, c.failure.Error()}.send(c.client)
			c.client.leave(c.client.discard)
		}
	case spoken != speaksHTTP:
		tunnel(c.client, c.server)
	case c.encrypted || target.IsLoopback():
		c.relay()
	default:
		s.Notice(target, c.client.buffered())
		tunnel(c.client, c.server)
	}
}

var errForeignProtocol = errors.New("the client does not offer HTTP/1.1")

// decrypt answers the client's handshake and makes one with the server. A server that fails
// is kept as c.failure, because a client shows an HTTP answer but no reason for an alert.
// After errForeignProtocol, the client's stream is as if nothing had been read.
func (c *connection) decrypt(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	leaf, err := c.authority.leaf(c.target)
	if err != nil {
		return err
	}
	outer := &rewindable{peer: c.client}
	inner := tls.Server(outer, &tls.Config{
		Certificates: []tls.Certificate{*leaf}, NextProtos: []string{http1}, SessionTicketsDisabled: true,
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			if len(hello.SupportedProtos) > 0 && !slices.Contains(hello.SupportedProtos, http1) {
				return nil, errForeignProtocol
			}
			outer.committed, outer.taken = true, nil
			return nil, nil
		},
	})
	if err := inner.HandshakeContext(ctx); err != nil {
		if errors.Is(err, errForeignProtocol) {
			c.client = outer.rewind()
		}
		return err
	}
	c.client, c.encrypted = newPeer(inner), true
	if c.server == nil {
		return nil
	}
	server := tls.Client(c.server, &tls.Config{ServerName: c.target.Host, RootCAs: c.roots})
	if err := server.HandshakeContext(ctx); err != nil {
		c.server, c.failure = nil, handshakeFailure(c.target, err)
		return nil
	}
	c.server = newPeer(server)
	return nil
}

func handshakeFailure(target hostrule.Target, err error) error {
	if unverified, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("nothing was sent to %s, because its certificate is not trusted: %w; "+
			"if a private authority signed it, add that to network.authorities", target, unverified.Err)
	}
	return fmt.Errorf("nothing was sent to %s, because TLS failed: %w; check that this port speaks HTTPS", target, err)
}

// rewindable keeps what is read, and drops what is written, until it is committed.
// TLS bounds the size of a client's first message.
type rewindable struct {
	*peer
	taken     []byte
	committed bool
}

func (r *rewindable) Read(data []byte) (int, error) {
	n, err := r.peer.Read(data)
	if !r.committed {
		r.taken = append(r.taken, data[:n]...)
	}
	return n, err
}

func (r *rewindable) Write(data []byte) (int, error) {
	if !r.committed {
		return len(data), nil
	}
	return r.peer.Write(data)
}

func (r *rewindable) rewind() *peer {
	return newPeer(replayed{r.peer, io.MultiReader(bytes.NewReader(r.taken), r.peer)})
}

type replayed struct {
	*peer
	stream io.Reader
}

func (r replayed) Read(data []byte) (int, error) { return r.stream.Read(data) }
