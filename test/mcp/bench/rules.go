package main

import (
	"fmt"
	"time"

	"supervisor/internal/permit"
	"supervisor/internal/policy"
	"supervisor/test/mcp/client"
)

// manyRules returns a policy with 1,000 rules for bash, many of which start with the same word.
func manyRules() []byte {
	allow, deny := `"true", "tail", "git status"`, `"rm -rf"`
	for i := range 249 {
		allow += fmt.Sprintf(`, "tool%d run", "git alias%d"`, i, i)
		deny += fmt.Sprintf(`, "danger%d", "git push --option%d"`, i, i)
	}
	return []byte("[tools.bash]\nallowlist = [" + allow + "]\ndenylist = [" + deny + "]\n")
}

// ruleContests times the decision that a server with the policy file makes, against its cheapest call.
func ruleContests(server *client.Conn, file string) ([]contest, error) {
	pol, err := policy.Load(policy.Sources{Policy: file})
	if err != nil {
		return nil, err
	}
	rules, err := permit.New(pol)
	if err != nil {
		return nil, err
	}
	decide := func(round int) (time.Duration, error) {
		text := fmt.Sprintf("git status --short && tool%d run ./... 2>&1 | tail -n %d", round%249, round)
		start := time.Now()
		if d := rules.Command("bash", text, nil); d.Verdict != permit.Allow {
			return 0, fmt.Errorf("%s: %s", text, d.Reason)
		}
		return time.Since(start), nil
	}
	warm := call(server, "bash", client.Args{"command": "true"})
	return []contest{
		{"a decision with 1,000 rules / bash true", 200, 0.05, decide, warm},
		{"bash true with 1,000 rules / bubblewrap", 200, 0.5, warm, bubblewrap},
	}, nil
}
