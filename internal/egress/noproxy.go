package egress

import (
	"net/netip"
	"strings"

	"supervisor/internal/hostrule"
)

// exceptions are the targets that do not go through the upstream proxy.
type exceptions struct {
	all    bool
	ranges []netip.Prefix
	hosts  []hostrule.Rule
}

// parseExceptions reads entries as curl does: "*", a range, an address, or a domain with all beneath it, each of the
// last two with or without a port. They may come from a variable that other programs share, so an odd one is skipped.
func parseExceptions(entries []string) (e exceptions) {
	for _, entry := range entries {
		entry = strings.TrimSpace(entry)
		if address, err := netip.ParseAddr(entry); err == nil {
			entry = hostrule.Target{Host: address.String()}.String()
		}
		if entry == "*" {
			e.all = true
		} else if prefix, err := netip.ParsePrefix(entry); err == nil {
			e.ranges = append(e.ranges, prefix)
		} else if rule, err := hostrule.Parse(strings.TrimPrefix(strings.TrimPrefix(entry, "*."), "."), ""); err == nil {
			e.hosts = append(e.hosts, rule, hostrule.Rule{Target: rule.Target, Beneath: true})
		}
	}
	return e
}

func (e exceptions) has(target hostrule.Target) bool {
	address, _ := target.Address()
	for _, prefix := range e.ranges {
		if prefix.Contains(address) {
			return true
		}
	}
	for _, rule := range e.hosts {
		if rule.Matches(target) {
			return true
		}
	}
	return e.all
}
