package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"supervisor/internal/cli"
	"supervisor/internal/jail/plan"
	"supervisor/internal/pathguard"
	"supervisor/internal/refusals"
	"supervisor/internal/text"
)

const exitDenied = 1

// explanation is the output of explain.
type explanation struct {
	Operation string         `json:"operation"`
	Path      string         `json:"path"`
	Verdict   string         `json:"verdict"`
	Rule      pathguard.Rule `json:"rule"`
	Origin    string         `json:"origin,omitempty"`
	Reason    string         `json:"reason"`
	Remedy    string         `json:"remedy,omitempty"`
}

func jsonFlag(set *bool) cli.Flag { return cli.Flag{Name: "--json", Switch: set, Help: "print JSON"} }

func printJSON[T any](value T) error { return json.NewEncoder(os.Stdout).Encode(value) }

func explain(args []string) int {
	var options cli.Options
	var asJSON bool
	operands, err := cli.Command{Name: "explain", Usage: "[flags] read|write PATH", Flags: append(options.Flags(), jsonFlag(&asJSON))}.Parse(args)
	if err != nil {
		return cli.Exit(err)
	}
	if len(operands) != 2 || (operands[0] != "read" && operands[0] != "write") || operands[1] == "" {
		return cli.Fail(errors.New(`expected "read PATH" or "write PATH", as in "supervisor explain read .env"`))
	}
	op := pathguard.Write
	if operands[0] == "read" {
		op = pathguard.Read
	}
	e, err := explainPath(&options, op, operands[1])
	if err == nil && asJSON {
		err = printJSON(e)
	} else if err == nil {
		e.print()
	}
	if err == nil && e.Verdict == "deny" {
		return exitDenied
	}
	return cli.Exit(err)
}

// explainPath asks the guard that a jail with these options would have.
func explainPath(options *cli.Options, op pathguard.Op, target string) (explanation, error) {
	setting, err := options.Find()
	if err != nil {
		return explanation{}, err
	}
	p, err := setting.Plan()
	if err != nil {
		return explanation{}, err
	}
	guard, err := pathguard.New(p.Rules, nil)
	if err != nil {
		return explanation{}, err
	}
	if rest, ok := strings.CutPrefix(target, "~/"); ok {
		target = p.Home + "/" + rest
	}
	target = pathguard.AbsoluteFrom(p.Workdir, target)
	resolved, v, err := guard.Explain(op, target)
	if err != nil {
		return explanation{}, fmt.Errorf("%s: %w", target, err)
	}
	if end := p.DeadEnd(target, guard.Rules()); end != "" {
		resolved, v = end, guard.Rules().Judge(op, end, pathguard.File)
	}
	return describe(p, guard.Rules(), op, resolved, v), nil
}

func describe(p *plan.Plan, rules *pathguard.Rules, op pathguard.Op, resolved string, v pathguard.Verdict) explanation {
	// The jail's private folder is not the host's folder of that name.
	if _, err := os.Lstat(resolved); err == nil && v.Rule == pathguard.RulePrivate && op == pathguard.Read && !p.HasOwn(resolved) {
		if missing, ok := errors.AsType[*pathguard.Refusal](rules.Absent(op, resolved)); ok {
			v = pathguard.Verdict{Rule: missing.Rule, Origin: missing.Origin}
		}
	}
	e := explanation{Operation: op.String(), Path: resolved, Verdict: "allow", Rule: v.Rule, Origin: v.Origin, Reason: refusals.Reason(v.Rule)}
	switch {
	case v.Effect == pathguard.Allow:
	case v.Effect == pathguard.Filter, v.Effect == pathguard.Check && op == pathguard.Read:
		e.Verdict, e.Reason = "filter", "it can hold tokens, which reads leave out and writes keep"
	case v.Effect == pathguard.Check:
		e.Verdict, e.Reason = "check", e.Reason+", so a write takes effect only if its content passes a check"
	default:
		e.Verdict = "deny"
		e.Remedy = refusals.NewAdvisor(p).Remedy(&pathguard.Refusal{Op: op, Path: resolved, Rule: v.Rule})
	}
	return e
}

func (e explanation) print() {
	fmt.Println(text.Safe(e.Verdict + ": " + e.Operation + " " + e.Path))
	fmt.Println(text.Safe("  " + e.Reason + " (" + refusals.Cite(e.Rule, e.Origin) + ")"))
	if e.Remedy != "" {
		fmt.Println(text.Safe("  remedy: " + e.Remedy))
	}
}
