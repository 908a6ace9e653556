package hostrule

import "net/netip"

// Rules decide about targets. A deny rule wins wherever it stands, and the zero value allows nothing.
type Rules struct{ Allow, Deny []Rule }

// Judge returns the verdict on a target and the rule that gave it, which is nil for one that is not listed.
func (r Rules) Judge(target Target) (allowed bool, by *Rule) {
	if by = r.denying(target); by != nil {
		return false, by
	}
	return r.allowing(target)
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
	return r.allowing(literal)
}

func (r Rules) denying(target Target) *Rule {
	for i, rule := range r.Deny {
		if rule.Matches(target) {
			return &r.Deny[i]
		}
	}
	return nil
}

// allowing takes no NAT64 or 6to4 form for the address that it carries: that leads out through a gateway, and not to the service that was meant.
func (r Rules) allowing(target Target) (bool, *Rule) {
	for i, rule := range r.Allow {
		if rule.namesExactly(target) && !rule.isTooWide() {
			return true, &r.Allow[i]
		}
	}
	return false, nil
}
