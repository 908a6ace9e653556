package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"supervisor/internal/cli"
	"supervisor/internal/grants"
	"supervisor/internal/jail/plan"
	"supervisor/internal/pathguard"
	"supervisor/internal/refusals"
)

func explain(args []string) int {
	e, err := cli.ParseExplain(args)
	switch {
	case err != nil:
		return cli.Exit(err)
	case e.Kind == "":
		return cli.Exit(explainAll(e))
	case e.Kind == "walls":
		return cli.Exit(explainWalls(e))
	case e.Kind == "host":
		return explainHost(e)
	case e.Kind == "command":
		return handOver(cli.ExplainCommandName, args)
	}
	op := pathguard.Write
	if e.Kind == "read" {
		op = pathguard.Read
	}
	explanation, err := explainPath(e, op, e.Target)
	if err != nil {
		return cli.Fail(err)
	}
	return explanation.Report(e.AsJSON)
}

func explainAll(e *cli.Explain) error {
	pol, err := e.Policy()
	if err != nil {
		return err
	}
	return explainPolicy(pol, e.AsJSON)
}

// explainPath asks the guard that a command would have in a jail with these options.
func explainPath(e *cli.Explain, op pathguard.Op, target string) (cli.Explanation, error) {
	setting, err := e.Find()
	if err != nil {
		return cli.Explanation{}, err
	}
	p, err := setting.Plan()
	if err != nil {
		return cli.Explanation{}, err
	}
	guard, err := pathguard.New(p.Rules, nil)
	if err != nil {
		return cli.Explanation{}, err
	}
	mode := pathguard.Mode{Tool: plan.Shell, Restraint: pathguard.RestrainNone, Openings: grants.Openings(p, plan.Shell, p.Calls.Grants)}
	guard = guard.In(mode, nil)
	if rest, ok := strings.CutPrefix(target, "~/"); ok {
		target = p.Home + "/" + rest
	}
	target = pathguard.AbsoluteFrom(setting.Workspace.Dir(), target)
	resolved, v, err := guard.Explain(op, target)
	if err != nil {
		return cli.Explanation{}, fmt.Errorf("%s: %w", target, err)
	}
	if end := p.DeadEnd(target, guard.Rules()); end != "" {
		resolved, v = end, guard.Rules().Judge(op, end, pathguard.File)
	}
	// The jail gets such a path mounted at its start.
	if grants.New(nil, p, nil).Claims(mode, op, resolved) {
		v = pathguard.NewRules(p.HostRules()).In(mode).Judge(op, resolved, pathguard.File)
		if v.Effect == pathguard.Allow {
			reason := "a grant or the allowlist of tools.bash opens it"
			origin := guard.Rules().Opening(pathguard.OutsideWall, op, resolved, pathguard.File).Paths.Origin
			return cli.Explanation{Operation: op.String(), Path: resolved, Verdict: "allow", Rule: "opened", Origin: origin, Reason: reason}, nil
		}
	}
	return describe(p, guard.Rules(), op, resolved, v), nil
}

func describe(p *plan.Plan, rules *pathguard.Rules, op pathguard.Op, resolved string, v pathguard.Verdict) cli.Explanation {
	// The jail's private folder is not the host's folder of that name.
	if _, err := os.Lstat(resolved); err == nil && v.Rule == pathguard.RulePrivate && op == pathguard.Read && !p.HasOwn(resolved) {
		if missing, ok := errors.AsType[*pathguard.Refusal](rules.Absent(op, resolved)); ok {
			v = pathguard.Verdict{Rule: missing.Rule, Origin: missing.Origin}
		}
	}
	e := cli.Explanation{Operation: op.String(), Path: resolved, Verdict: "allow", Rule: string(v.Rule), Origin: v.Origin, Reason: refusals.Reason(v.Rule)}
	switch {
	case v.Effect == pathguard.Allow:
	case v.Effect == pathguard.Filter, v.Effect == pathguard.Check && op == pathguard.Read:
		e.Verdict, e.Reason = "filter", "it can hold tokens, which reads leave out and writes keep"
	case v.Effect == pathguard.Substitute:
		e.Verdict, e.Reason = "stand-in", "it is a secret file, so a read gives its keys with stand-in values"
	case v.Effect == pathguard.Check:
		e.Verdict, e.Reason = "check", e.Reason+", so a write takes effect only if its content passes a check"
	default:
		e.Verdict = "deny"
		e.Remedy = refusals.NewAdvisor(p).Remedy(&pathguard.Refusal{Op: op, Path: resolved, Rule: v.Rule, Origin: v.Origin})
	}
	return e
}
