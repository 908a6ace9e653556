// Package hostrule parses host names once, and matches them against the rules that allow or deny them.
// It is linked into the jail's init, so it does not import net. Its errors do not quote their input.
package hostrule

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"
)

const (
	localhost = "localhost"
	// The limits of DNS.
	maxName, maxLabel = 253, 63
)

// Target is where a connection is to go.
type Target struct {
	// Host is a valid DNS name in lower case with no final dot, or an address as netip prints it.
	Host string
	Port uint16
}

var errPort = errors.New("a port is a number from 1 to 65535")

// ParseTarget reads HOST:PORT, with an IPv6 address in brackets.
func ParseTarget(hostport string) (Target, error) {
	target, err := parseHostPort(hostport)
	if err == nil && target.Port == 0 {
		return Target{}, errors.New("the port is missing; write HOST:PORT")
	}
	return target, err
}

// NewTarget checks a name, or an address without brackets, and its port.
func NewTarget(host string, port uint16) (Target, error) {
	host, err := canonicalHost(host)
	if err == nil && port == 0 {
		err = errPort
	}
	if err != nil {
		return Target{}, err
	}
	return Target{host, port}, nil
}

// String returns HOST:PORT as ParseTarget reads it, or only the host if the port is zero.
func (t Target) String() string {
	host := t.Host
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	if t.Port == 0 {
		return host
	}
	return host + ":" + strconv.Itoa(int(t.Port))
}

// Address returns the host if it is an address and not a name.
func (t Target) Address() (netip.Addr, bool) {
	address, err := netip.ParseAddr(t.Host)
	return address, err == nil
}

// IsLoopback reports whether the host is localhost or a loopback address, so that its traffic never leaves the machine.
func (t Target) IsLoopback() bool {
	address, _ := t.Address()
	return t.Host == localhost || address.IsLoopback()
}

// IsLoopback is the method of that name for a host as people write it, without brackets. It takes no final
// dot: callers pass the host on as written, and a resolver may look "localhost." up elsewhere.
func IsLoopback(host string) bool {
	canonical, err := canonicalHost(host)
	return err == nil && !strings.HasSuffix(host, ".") && Target{Host: canonical}.IsLoopback()
}

// ParsePort reads a port in decimal. It takes one spelling of each, since other programs read "010" as octal.
func ParsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || text[0] == '0' {
		return 0, errPort
	}
	return uint16(port), nil
}

// parseHostPort reads HOST[:PORT].
func parseHostPort(text string) (target Target, err error) {
	host, port, hasPort := strings.Cut(text, ":")
	if inner, ok := strings.CutPrefix(text, "["); ok {
		host, port, ok = strings.Cut(inner, "]")
		port, hasPort = strings.CutPrefix(port, ":")
		if !ok || !strings.Contains(host, ":") || (port != "" && !hasPort) {
			return Target{}, errors.New("brackets hold an IPv6 address, as in [2001:db8::1]:443")
		}
	} else if strings.Contains(port, ":") {
		return Target{}, errors.New("it has more than one colon; write an IPv6 address in brackets, as in [2001:db8::1]:443")
	}
	if target.Host, err = canonicalHost(host); err == nil && hasPort {
		target.Port, err = ParsePort(port)
	}
	if err != nil {
		return Target{}, err
	}
	return target, nil
}

// canonicalHost returns the one spelling of a host. It refuses whatever a resolver could read otherwise than a rule does.
func canonicalHost(host string) (string, error) {
	address, err := netip.ParseAddr(host)
	switch {
	case err == nil && address.Zone() != "":
		return "", errors.New(`an address takes no zone; leave out "%" and what follows`)
	case err == nil:
		return address.Unmap().String(), nil
	case strings.Contains(host, ":"):
		return "", errors.New("it is not a valid IPv6 address")
	}
	name := strings.TrimSuffix(host, ".")
	if err := checkName(name); err != nil {
		return "", err
	}
	// Only now that it is ASCII: the lower case of the Kelvin sign is "k".
	name = strings.ToLower(name)
	if isNumber(name[strings.LastIndexByte(name, '.')+1:]) {
		return "", errors.New("a name cannot end in a number; write an address as four decimal numbers, as in 192.0.2.1")
	}
	return name, nil
}

func checkName(name string) error {
	switch {
	case name == "":
		return errors.New("the host is missing")
	case strings.ContainsFunc(name, func(r rune) bool { return r > 0x7f }):
		return errors.New(`a name is ASCII only; use punycode, which starts with "xn--"`)
	case strings.ContainsFunc(name, isForeignToNames):
		return errors.New("a name holds only letters, digits, hyphens, underscores and dots")
	case len(name) > maxName:
		return errors.New("a name has at most 253 characters")
	}
	for label := range strings.SplitSeq(name, ".") {
		switch {
		case label == "" || len(label) > maxLabel:
			return errors.New("each part of a name, between dots, has 1 to 63 characters")
		case label[0] == '-' || label[len(label)-1] == '-':
			return errors.New("no part of a name starts or ends with a hyphen")
		}
	}
	return nil
}

func isForeignToNames(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '-' && r != '_' && r != '.'
}

// isNumber reports whether inet_aton would take a label for part of an address, as in 0x7f.1 or 2130706433.
func isNumber(label string) bool {
	if digits, ok := strings.CutPrefix(label, "0x"); ok {
		return strings.Trim(digits, "0123456789abcdef") == ""
	}
	return strings.Trim(label, "0123456789") == ""
}
