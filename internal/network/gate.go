package network

import (
	"slices"

	"supervisor/internal/hostrule"
	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
)

// Rules returns the policy's rules for hosts, in which those of each secret are allowed.
func Rules(pol *policy.Policy) hostrule.Rules {
	rules := pol.Network.Hosts
	for _, secret := range pol.Secrets {
		rules.Allow = slices.Concat(rules.Allow, secret.Hosts)
	}
	return rules
}

// WithGrants returns the rules with each granted host allowed. A deny rule still wins.
func WithGrants(rules hostrule.Rules, grants []policy.Grant) hostrule.Rules {
	for _, g := range grants {
		if g.Kind != policy.GrantHost {
			continue
		}
		if rule, err := hostrule.Parse(g.Target, "a grant"); err == nil {
			rules.Allow = append(slices.Clip(rules.Allow), rule)
		}
	}
	return rules
}

// reached returns loopback for the unspecified address, which the kernel takes for it and no rule can allow. A deny rule for either holds.
func reached(rules hostrule.Rules, target hostrule.Target) hostrule.Target {
	if address, _ := target.Address(); address.IsUnspecified() {
		if _, denial := rules.Judge(target); denial == nil {
			target.Host = hostrule.Loopbacks()[0].String()
		}
	}
	return target
}

// Judge returns the refusal of a connection, or else where the rule that allows it is written.
func Judge(rules hostrule.Rules, p *Permit) (refusal *pathguard.Refusal, origin string) {
	target := reached(rules, p.Target)
	allowed, by := rules.Judge(target)
	refusal = &pathguard.Refusal{Op: pathguard.Connect, Path: target.String(), Rule: pathguard.RuleHost}
	if address, ok := p.address(); ok {
		// A target that is written as this address has been judged as that, perhaps by a yes for once.
		if own, isLiteral := p.Target.Address(); isLiteral && own == address || p.Target.IsLoopback() && address.IsLoopback() {
			return nil, ""
		}
		named := reached(rules, hostrule.Target{Host: address.String(), Port: p.Target.Port})
		address, _ = named.Address()
		allowed, by = rules.JudgeAddress(p.Target, address)
		refusal.Path, refusal.Rule, refusal.Detail = named.String(), pathguard.RuleAddress, p.Target.Host+" leads there"
	}
	switch {
	case allowed:
		return nil, by.Origin
	case by != nil:
		refusal.Rule, refusal.Origin = pathguard.RuleDeniedHost, by.Origin
	}
	return refusal, ""
}
