// Package egress carries a jail's connections to the hosts that a gate allows.
package egress

import (
	"context"
	"net"
	"net/netip"

	"supervisor/internal/hostrule"
)

// Gate decides each connection, and may take as long as a person does. The text of its error goes to the client.
type Gate interface {
	// Host is asked before the name is resolved, since a lookup carries data out too.
	Host(ctx context.Context, target hostrule.Target) error
	// Allows is asked before an address that is not public is dialled. It troubles nobody.
	Allows(ctx context.Context, target hostrule.Target, address netip.Addr) bool
	// Address is asked about one of a target's addresses, if none may be dialled so far.
	Address(ctx context.Context, target hostrule.Target, address netip.Addr) error
}

// Dial connects to one target that the gate has allowed, with the checks of each address.
type Dial func(ctx context.Context) (net.Conn, error)

// Interceptor puts secrets in place of their placeholders.
type Interceptor interface {
	// Wants reports whether some secret is for the target.
	Wants(target hostrule.Target) bool
	// Serve takes over a connection to such a target, from the first byte of TLS or of HTTP, and closes it.
	Serve(ctx context.Context, client net.Conn, target hostrule.Target, dial Dial)
	// Notice is shown the first bytes that a client sends to any other target, and changes nothing.
	Notice(target hostrule.Target, sent []byte)
}
