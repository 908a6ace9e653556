package hostrule

import "net/netip"

// Rules decide about targets. A deny rule wins wherever it stands, and the zero value allows nothing.
type Rules struct{ Allow, Deny []Rule }

// Judge returns the verdict on a target and the rule that gave it, which is nil for one that is not listed.
func (r Rules) Judge(target Target) (allowed bool, by *Rule) {
	if by = r.denying(target); by != nil {
		return false, by
	}
	return r.allowing(target, Rule.Matches)
}

// JudgeAddress is Judge for an address that is not public, to which a target led. Whoever owns a name chooses its
// addresses, so only a rule that names the address itself allows it.
func (r Rules) JudgeAddress(target Target, address netip.Addr) (allowed bool, by *Rule) {
	literal := Target{address.Unmap().WithZone("").String(), target.Port}
	for _, t := range [...]Target{target, literal} {
		if by = r.denying(t); by != nil {
			return false, by
		}
	}
	// A NAT64 or 6to4 form of a local address leads out through a gateway, and not to the service that was meant.
	return r.allowing(literal, Rule.namesExactly)
}

func (r Rules) denying(target Target) *Rule {
	for i, rule := range r.Deny {
		if rule.Matches(target) {
			return &r.Deny[i]
		}
	}
	return nil
}

func (r Rules) allowing(target Target, matches func(Rule, Target) bool) (bool, *Rule) {
	for i, rule := range r.Allow {
		if matches(rule, target) && !rule.isTooWide() {
			return true, &r.Allow[i]
		}
	}
	return false, nil
}
