package egress

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"
	"time"
)

var errNoAnswer = errors.New("no answer came in time")

// connectAny tries addresses in order, each as soon as the one before fails or is late, and keeps the first connection.
func (p *Proxy) connectAny(ctx context.Context, addresses []netip.Addr, port uint16) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, p.limits.connect)
	defer cancel()
	type outcome struct {
		conn net.Conn
		err  error
	}
	outcomes := make(chan outcome)
	try := func(address netip.Addr) {
		conn, err := p.Connect(ctx, netip.AddrPortFrom(address, port))
		select {
		case outcomes <- outcome{conn, err}:
		case <-ctx.Done():
			if err == nil {
				_ = conn.Close()
			}
		}
	}
	var firstErr error
	for started, failed := 0, 0; failed < len(addresses); {
		var late <-chan time.Time
		if started < len(addresses) {
			go try(addresses[started])
			started++
			late = time.After(fallbackDelay)
		}
		select {
		case o := <-outcomes:
			if o.err == nil {
				return o.conn, nil
			}
			firstErr = cmp.Or(firstErr, o.err)
			failed++
		case <-late:
		case <-ctx.Done():
			return nil, errNoAnswer
		}
	}
	return nil, cause(firstErr)
}

// cause leaves out the addresses with which package net describes an error.
func cause(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return errNoAnswer
	}
	return err
}
