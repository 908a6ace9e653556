// Package doctor proves the walls of each backend on this host, and checks what else the supervisor uses.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"supervisor/internal/cli"
	"supervisor/internal/jail/plan"
	"supervisor/internal/policy"
)

// reportVersion changes when a field of Report changes its meaning.
const reportVersion = 1

type examination struct {
	// start is what "run" would do with the same flags, on backend.
	start   cli.Start
	backend plan.Backend
	policy  *policy.Policy
	folder  string
	control trial
}

// Examine changes nothing outside a temporary folder, which it removes. Its error is about the flags, the config or that folder.
// checkFlags says why "serve" would refuse the flags that an agent gives it.
//
// Precondition: this process is supervisor-mcp, which is also the carrier.
func Examine(ctx context.Context, options cli.Options, checkFlags func([]string) error) (_ *Report, err error) {
	setting, err := options.Find()
	if err != nil {
		return nil, err
	}
	e := &examination{backend: setting.Workspace.Backend, start: cli.Start{Image: options.Image}}
	e.start.Auto = options.Image == "" && (options.Backend == "" || options.Backend == "auto")
	if e.policy, err = setting.Policy(); err != nil {
		return nil, err
	}
	if e.start.Program, err = cli.Sibling(cli.MainProgram); err != nil {
		return nil, err
	}
	agents := checkAgents(setting, e.start.Program, checkFlags) // while the variables are the user's
	if e.folder, err = makeFolder(e.start.Program, plan.EarlierReach(setting.Host)); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, removeFolder(e.folder)) }()
	// The container backend keeps what it hands to a container there.
	if err := os.Setenv("XDG_STATE_HOME", e.folder); err != nil {
		return nil, err
	}
	services := make(chan []Check, 1)
	go func() { services <- checkServices(setting, e.policy, e.start) }()
	if e.control, err = runTrial(ctx, e.folder, unjailed); err != nil {
		return nil, err
	}
	report := e.proveBackends(ctx)
	select {
	case checks := <-services:
		report.Checks = slices.Concat(report.Checks, checks, agents)
	case <-ctx.Done():
	}
	return report, context.Cause(ctx)
}

// proveBackends proves the chosen backend, and with auto the other that it could have chosen.
func (e *examination) proveBackends(ctx context.Context) *Report {
	report := &Report{Version: reportVersion}
	chosen, p := e.prove(ctx, e.start, e.backend)
	if p != nil {
		report.Backend, report.Holds = p.Backend.String(), chosen.Status == OK
	}
	if p != nil || !e.start.Auto {
		report.Checks = []Check{chosen}
	}
	for _, backend := range [...]plan.Backend{plan.Namespace, plan.Seccomp} {
		if !e.start.Auto || backend.String() == report.Backend {
			continue
		}
		other, _ := e.prove(ctx, cli.Start{Program: e.start.Program}, backend)
		if other.Status == Fail && other.Tries == nil && report.Holds {
			other.Status = Note // auto does without it
		} else if other.Status == OK && !report.Holds && p != nil {
			report.Checks[0].Remedy = "pass --backend " + backend.String() + ", whose walls hold here"
		}
		report.Checks = append(report.Checks, other)
	}
	if report.Backend == plan.Seccomp.String() {
		report.Checks = append(report.Checks, withoutNamespaces(e.start.Auto))
	}
	return report
}

// prove returns no plan if the backend does not launch.
func (e *examination) prove(ctx context.Context, start cli.Start, backend plan.Backend) (Check, *plan.Plan) {
	g := &jailing{Start: start, backend: backend, policy: e.policy}
	jailed, err := runTrial(ctx, e.folder, g.run)
	if g.plan != nil {
		backend = g.plan.Backend
	}
	if err != nil {
		return finding(backend.String(), Fail, err), g.plan
	}
	c := Check{Name: backend.String(), Status: Fail, Tries: judge(jailed, e.control, g.plan.ReadOnly)}
	breached := with(c.Tries, Breached)
	switch {
	case len(breached) > 0:
		c.Detail = "these walls do not hold: " + walls(breached)
		c.Remedy = e.remedyForBreach(ctx, g)
	case len(with(c.Tries, Failed)) > 0:
		c.Detail = "ordinary work fails in the jail"
		c.Remedy = `look for a rule against it in "supervisor explain"`
		if slices.ContainsFunc(with(c.Tries, Failed), func(v Verdict) bool { return strings.Contains(v.What, "of its own") }) {
			c.Remedy = `let the kernel say who listens: "sudo modprobe -a inet_diag tcp_diag unix_diag"`
		}
	case len(faults(c.Tries)) > 0:
		c.Detail = "these walls are not proved, since the tries fail without a jail too: " + walls(faults(c.Tries))
		c.Remedy = "run the doctor outside any other sandbox, with TMPDIR on a local file system"
	default:
		refused := with(c.Tries, Refused)
		c.Status = OK
		c.Detail = fmt.Sprintf("refused %d tries that succeed without a jail, on Landlock %d: %s", len(refused), g.plan.LandlockABI, walls(refused))
	}
	return c, g.plan
}

// remedyForBreach tells a policy that opens a wall from a host that does not keep it.
func (e *examination) remedyForBreach(ctx context.Context, failed *jailing) string {
	if preset, err := policy.Load(policy.Sources{}); err == nil {
		g := &jailing{Start: cli.Start{Program: failed.Program, Image: failed.Image}, backend: failed.plan.Backend, policy: preset}
		if jailed, err := runTrial(ctx, e.folder, g.run); err == nil && len(with(judge(jailed, e.control, false), Breached)) == 0 {
			return fmt.Sprintf(`they hold by default, so take out what opens them in your flags or in %s; "supervisor explain" lists each rule with its line`,
				strings.Join(e.policy.Layers, ", "))
		}
	}
	return "run no untrusted code on this backend here; use a host with an ordinary Linux 6.1 or later, outside any other sandbox"
}

func walls(verdicts []Verdict) string {
	var names []string
	for _, v := range verdicts {
		names = append(names, v.Wall)
	}
	return strings.Join(slices.Compact(names), ", ")
}

func withoutNamespaces(auto bool) Check {
	c := Check{
		Name: "differences", Status: Note, Remedy: "if that matters, use --backend namespace",
		Detail: "without namespaces, HOME and TMPDIR name private folders, names and metadata outside are visible, there is no UDP, " +
			"ports are shared with the host, and processes may live on, confined, if the supervisor and init are killed together",
	}
	if auto {
		c.Remedy = "if that matters, follow the remedy for the namespace backend"
	}
	return c
}
