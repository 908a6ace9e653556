// Package hostrule parses host names once, and matches them against the rules that allow or deny them.
// It is linked into the jail's init, so it does not import net.
package hostrule

// Target is where a connection is to go.
type Target struct {
	// Host is a valid DNS name in lower case with no final dot, or an address as netip prints it.
	Host string
	Port uint16
}

// Rule is one parsed HOST[:PORT].
type Rule struct {
	// Target has the port zero for any port.
	Target
	// Beneath says that it was written with "*.", and matches the names that end in Host's labels but not Host.
	Beneath bool
	Origin  string
}
