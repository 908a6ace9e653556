package egress

import "time"

const (
	// maxHead bounds the start line and the headers of a request or a response together, and likewise a trailer.
	maxHead = 64 << 10
	// maxAddresses is how many of a name's addresses are tried.
	maxAddresses = 16
	// maxReason bounds a reason phrase. The body has the whole text.
	maxReason = 512

	// fallbackDelay is how long one address has before the next is tried beside it.
	fallbackDelay = 250 * time.Millisecond
	// lingerTime is how long a client may go on sending after its last answer.
	lingerTime = time.Second
)

// limits are those that tests shorten. The gate, an open tunnel and a slow response have none.
type limits struct {
	// connections is how many clients one listener serves at a time.
	connections int
	// handshake is how long a new client has to name its target, and idle the same between two requests.
	handshake, idle time.Duration
	// connect bounds a lookup, a connection, and the upstream proxy's answer, each by itself.
	connect time.Duration
}

var defaultLimits = limits{connections: 1024, handshake: 30 * time.Second, idle: 2 * time.Minute, connect: 30 * time.Second}
