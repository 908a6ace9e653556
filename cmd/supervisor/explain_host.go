package main

import (
	"cmp"
	"fmt"

	"supervisor/internal/cli"
	"supervisor/internal/hostrule"
	"supervisor/internal/network"
	"supervisor/internal/pathguard"
	"supervisor/internal/refusals"
)

// explainHost gives the verdict for a name. It resolves nothing and fetches no secret.
func explainHost(e *cli.Explain) int {
	const usualPort = 443
	pol, err := e.Policy()
	if err != nil {
		return cli.Fail(err)
	}
	named, err := hostrule.Parse(e.Target, "")
	if err == nil && named.Beneath {
		err = fmt.Errorf("name one host, such as www.%s", named.Host)
	}
	if err != nil {
		return cli.Fail(fmt.Errorf("explain host: %w", err))
	}
	target := hostrule.Target{Host: named.Host, Port: cmp.Or(named.Port, usualPort)}
	out := cli.Explanation{Operation: "connect", Host: target.String(), Verdict: "allow", Rule: string(pathguard.RuleHost), Reason: "it is an allowed host"}
	var refusal *pathguard.Refusal
	if refusal, out.Origin = network.Judge(network.WithGrants(network.Rules(pol), pol.Calls.Grants), &network.Permit{Target: target}); refusal != nil {
		out.Verdict, out.Rule, out.Origin = "deny", string(refusal.Rule), refusal.Origin
		out.Reason, out.Remedy = refusals.Reason(refusal.Rule), refusals.Advisor{Server: pol.Server}.Remedy(refusal)
		return out.Report(e.AsJSON)
	}
	for _, secret := range pol.Secrets {
		if swapped, _ := (hostrule.Rules{Allow: secret.Hosts}).Judge(target); swapped {
			out.Reason += ", and gets the secret " + secret.Name
		}
	}
	return out.Report(e.AsJSON)
}
