package egress

import (
	"context"
	"errors"
	"io"
	"os"
)

var established = []byte(http11 + " 200 Connection established\r\n\r\n")

// serveHTTP answers a client's requests, each judged by itself, until one of them is its last.
func (p *Proxy) serveHTTP(ctx context.Context, client *stream) {
	var kept *link
	defer func() { kept.close() }()
	for {
		r, err := readRequest(client.in)
		if err != nil {
			refuseMalformed(client, err)
			return
		}
		client.readWithin(0)
		if r.is("CONNECT") {
			kept.close()
			if err := p.reach(ctx, client, r.target, established); err != nil {
				refuse(client, r.method, err)
			}
			return
		}
		if kept, err = p.linkFor(ctx, r, kept); err != nil {
			refuse(client, r.method, err)
			return
		}
		if !exchange(client, r, kept) {
			return
		}
		// A client that has fallen silent is not answered: it would take that for the answer to its next request.
		client.readWithin(p.limits.idle)
		if _, err := client.in.Peek(1); err != nil {
			return
		}
		client.readWithin(p.limits.handshake)
	}
}

func refuseMalformed(client *stream, err error) {
	s := statusBadRequest
	switch {
	case errors.Is(err, errHeadTooLong):
		s = statusHeadTooLong
	case errors.Is(err, os.ErrDeadlineExceeded):
		s, err = statusTimeout, errors.New("it did not arrive in time")
	case errors.Is(err, io.EOF):
		err = errors.New("it ends too early")
	}
	refuse(client, "", failf(s, "the request is refused: %w", cause(err)))
}
