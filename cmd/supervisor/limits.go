package main

import (
	"time"

	"supervisor/internal/cli"
	"supervisor/internal/jail"
)

// reportLimit names the limit that made the command fail, if one did.
func (r *runner) reportLimit(call *jail.Call, status int, took time.Duration) {
	if hit := call.Hit; hit != nil {
		cli.Say(hit.String())
		r.journal.Exit(call.ID, status, hit.Outcome(), took)
	}
}
