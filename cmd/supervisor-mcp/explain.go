package main

import (
	"supervisor/internal/approval"
	"supervisor/internal/cli"
	"supervisor/internal/jail/plan"
	"supervisor/internal/pathguard"
	"supervisor/internal/permit"
)

// explainCommand says what "serve" with the same flags would make of a call of bash. It asks no model.
func explainCommand(args []string) int {
	e, err := cli.ParseExplain(args)
	if err != nil {
		return cli.Exit(err)
	}
	pol, err := e.Policy()
	if err != nil {
		return cli.Fail(err)
	}
	rules, err := permit.New(pol)
	if err != nil {
		return cli.Fail(err)
	}
	d := rules.Command(plan.Shell, e.Target, pol.Calls.Grants)
	out := cli.Explanation{Operation: e.Kind, Command: e.Target, Verdict: d.Verdict.String(), Origin: d.Origin, Reason: d.Reason, Remedy: d.Remedy}
	if d.Verdict != permit.Deny {
		out.ReadOnly = map[pathguard.Restraint]string{pathguard.RestrainAll: "all", pathguard.RestrainMarked: "some"}[d.Restraint]
	}
	if d.Verdict == permit.Ask && pol.Calls.SmartApprove.Origin != "" {
		out.Reason += "; smart-approve would review it first"
	}
	for _, need := range d.Needs {
		out.Needs = append(out.Needs, approval.Describe(need.Grant))
	}
	return out.Report(e.AsJSON)
}
