package hostrule

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
)

// Rule is one parsed HOST[:PORT].
type Rule struct {
	// Target has the port zero for any port.
	Target
	// Beneath says that it was written with "*.", and matches the names that end in Host's labels but not Host.
	Beneath bool
	Origin  string
}

// Parse reads HOST[:PORT] or *.DOMAIN[:PORT].
func Parse(text, origin string) (Rule, error) {
	if strings.Contains(text, "/") {
		return Rule{}, notAHost(text)
	}
	rest, beneath := strings.CutPrefix(text, "*.")
	switch {
	case strings.Contains(rest, "*"):
		return Rule{}, errors.New(`a wildcard stands first and before a domain, as in "*.example.com"`)
	case strings.HasPrefix(text, "."):
		return Rule{}, errors.New(`for the names beneath a domain, start with "*.", as in "*.example.com"`)
	}
	target, err := parseHostPort(rest)
	if err != nil {
		return Rule{}, err
	}
	if _, isAddress := target.Address(); beneath && (isAddress || !strings.Contains(target.Host, ".")) {
		return Rule{}, errors.New(`a wildcard needs a domain of at least two parts, as in "*.example.com"`)
	}
	return Rule{Target: target, Beneath: beneath, Origin: origin}, nil
}

// ParseAllow is Parse for a rule that allows. It refuses those that would open every service of this machine.
func ParseAllow(text, origin string) (Rule, error) {
	rule, err := Parse(text, origin)
	if err == nil && rule.isTooWide() {
		return Rule{}, errors.New(`this machine is opened one port at a time; write "localhost:PORT"`)
	}
	return rule, err
}

// notAHost explains a URL or a range of addresses. It repeats only a valid host and port, and so never a password.
func notAHost(text string) error {
	if _, err := netip.ParsePrefix(text); err == nil {
		return errors.New("a rule takes no range of addresses; name each one")
	}
	scheme, authority, isURL := strings.Cut(text, "://")
	if !isURL {
		scheme, authority = "", text
	}
	if end := strings.IndexAny(authority, "/?#"); end >= 0 {
		authority = authority[:end]
	}
	rule, err := Parse(authority[strings.LastIndexByte(authority, '@')+1:], "")
	if err != nil {
		return errors.New("a rule is not a URL; write HOST or HOST:PORT")
	}
	if rule.Port == 0 {
		rule.Port = map[string]uint16{"http": 80, "https": 443, "ssh": 22}[strings.ToLower(scheme)]
	}
	return fmt.Errorf("a rule is not a URL; write %q", rule.String())
}

// String returns the rule as Parse reads it.
func (r Rule) String() string {
	if r.Beneath {
		return "*." + r.Target.String()
	}
	return r.Target.String()
}

// Matches reports whether the rule names a target. An address that carries an IPv4 address is also judged as that one.
func (r Rule) Matches(t Target) bool {
	if r.namesExactly(t) {
		return true
	}
	address, ok := t.Address()
	return ok && r.namesExactly(Target{carried(address).String(), t.Port})
}

func (r Rule) namesExactly(t Target) bool {
	switch {
	case r.Port != 0 && r.Port != t.Port:
		return false
	case r.Beneath:
		labels, ok := strings.CutSuffix(t.Host, r.Host)
		return ok && strings.HasSuffix(labels, ".")
	}
	return r.Host == t.Host || (isLocalhost(r.Host) && isLocalhost(t.Host))
}

// isLocalhost knows the three spellings between which clients and servers choose as they please.
func isLocalhost(host string) bool { return host == localhost || host == "127.0.0.1" || host == "::1" }

// isTooWide reports whether the rule may not allow. The unspecified address is one more way to loopback.
func (r Rule) isTooWide() bool {
	address, _ := r.Address()
	return address.IsUnspecified() || (r.Port == 0 && r.IsLoopback())
}
