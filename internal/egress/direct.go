package egress

import (
	"errors"
	"net/netip"
	"syscall"

	"supervisor/internal/hostrule"
)

// UsesUpstream reports whether a target is reached through a company's proxy, given the exceptions of Config.NoProxy.
func UsesUpstream(noProxy []string, target hostrule.Target) bool {
	return (&upstream{direct: parseExceptions(noProxy)}).serves(target)
}

// OnlyLoopback is the Control of a dialer. It checks the address itself, since "localhost" is only a name.
func OnlyLoopback(_, address string, _ syscall.RawConn) error {
	if parsed, err := netip.ParseAddrPort(address); err != nil || !parsed.Addr().IsLoopback() {
		return errors.New("it is not a loopback address; write 127.0.0.1 in the URL")
	}
	return nil
}
