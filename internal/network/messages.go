package network

import (
	"net/netip"

	"supervisor/internal/hostrule"
	"supervisor/internal/jail/wire"
)

// CarrierName is the argv[0] under which supervisor-mcp carries a jail's connections.
// Its socket to the supervisor is standard input, and it ends when that does.
const CarrierName = "supervisor-egress"

// Order goes to the carrier. Exactly one pointer is set.
type Order struct {
	// Setup comes first and once.
	Setup *Setup
	// Serve carries a listening socket.
	Serve *Route
	Reply *Reply
	// Renew gives a new Value to the secret of that Name.
	Renew *Swap
}

// Setup is all that the carrier knows. It reads no config and inherits no variable.
type Setup struct {
	// SharesHost says that the jail has no network of its own. In place of each listener there, the carrier
	// gets a socket on which init sends it connections, and init makes those that lead into the jail.
	SharesHost bool

	Upstream string // a URL, or empty
	NoProxy  []string
	// SystemAuthorities are the places where this host may keep its certificates.
	// Authorities are PEM files to trust as well.
	SystemAuthorities, Authorities []string
	// InheritedAuthorities is one more, unless it cannot be read: other programs pass over a stale variable too.
	InheritedAuthorities string
	Secrets              []Swap
}

// Swap is a secrets.Secret on the private socket, where its value must be plain.
type Swap struct {
	Name, Value, Placeholder string
	Hosts                    []hostrule.Rule
}

// RouteKind is what a listening socket is for.
type RouteKind uint8

// The kinds of route.
const (
	Proxy   RouteKind = iota // in the jail, for clients that name their target
	Forward                  // in the jail, to Target
	Publish                  // on the host, to Target's port in the jail
)

// Route is the use of one listening socket.
type Route struct {
	Kind   RouteKind
	Target hostrule.Target
}

// Reply answers the report of the same number. For Socket it carries the socket.
type Reply struct {
	Number uint64
	// Refusal is empty for a yes.
	Refusal string
}

// Report comes from the carrier. Exactly one pointer is set.
type Report struct {
	// Number is not zero if it waits for a Reply.
	Number uint64

	// Ready or Failed answers Setup.
	Ready  *Authorities
	Failed *string
	Permit *Permit
	// Socket asks for one of the jail's network.
	Socket *wire.Socket
	Seen   *Seen
}

// Authorities are what the jail's tools must trust. Both are empty if that is only what the system does.
type Authorities struct{ PEM, Java []byte }

// Permit asks whether a target may be reached. With an address, it asks whether that may stand for the target.
type Permit struct {
	Target  hostrule.Target
	Address []byte
	// Quiet says that nobody is to hear of a refusal.
	Quiet bool
}

func (p *Permit) address() (netip.Addr, bool) { return netip.AddrFromSlice(p.Address) }

// Seen is a placeholder on its way to a target.
type Seen struct {
	Secret  string
	Target  hostrule.Target
	Swapped bool
}
