package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/cli"
	"supervisor/internal/doctor/probe"
	"supervisor/internal/hostrule"
	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/network"
	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/sys"
)

// patience ends a probe that hangs.
const patience = time.Minute

// A trial is one run of the probe, with an element for each of its tries.
type trial struct {
	outcomes []probe.Outcome
	passed   []bool
}

// A runner runs the probe to its end, and that of its jail.
type runner func(ctx context.Context, s *stage, input, output *os.File) error

func runTrial(ctx context.Context, folder string, run runner) (t trial, err error) {
	s, err := newStage(folder)
	defer s.close()
	if err != nil {
		return t, fmt.Errorf("cannot set up the canaries: %w; set TMPDIR to another folder", err)
	}
	input, inputEnd, err := os.Pipe()
	if err != nil {
		return t, err
	}
	defer input.Close()
	s.inputs = append(s.inputs, inputEnd)
	fd, err := unix.MemfdCreate("outcomes", unix.MFD_CLOEXEC)
	if err != nil {
		return t, err
	}
	output := os.NewFile(uintptr(fd), "outcomes")
	defer output.Close()
	if err := run(ctx, s, input, output); err != nil {
		return t, err
	}
	printed, err := sys.ReadAll(fd, 16<<20)
	if err != nil || json.Unmarshal(printed, &t.outcomes) != nil || len(t.outcomes) != len(probe.Tries()) {
		first, _, _ := strings.Cut(string(printed[:min(len(printed), 200)]), "\n")
		return t, fmt.Errorf("the probe did not finish (%q); raise any limit that you have set, and install the programs from one build", first)
	}
	t.passed = s.passed(t.outcomes)
	return t, nil
}

func (s *stage) args() []string {
	scene, _ := json.Marshal(s.Scene) // it holds only text and numbers
	return []string{s.program(), string(scene)}
}

// unjailed is the control.
func unjailed(ctx context.Context, s *stage, input, output *os.File) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, s.program(), s.args()[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = s.work(), append(s.env(), "TMPDIR="+s.Top), input, output, output
	return cmd.Run()
}

// jailing is the way into one jail. It keeps no log, fetches no secret and asks nobody.
type jailing struct {
	cli.Start
	backend plan.Backend
	policy  *policy.Policy
	// plan is set once a backend has launched.
	plan *plan.Plan
}

// withoutGrants leaves out what would use the user's secrets, agent, ports or upstream proxy.
func withoutGrants(pol *policy.Policy) *policy.Policy {
	own := *pol
	own.Secrets, own.SSHAgent, own.Network.Publish = nil, nil, nil
	own.Network.Hosts = hostrule.Rules{}
	return &own
}

func (g *jailing) run(ctx context.Context, s *stage, input, output *os.File) (err error) {
	host, pol := plan.NewHost(), withoutGrants(g.policy)
	host.Env, s.Proxy = s.env(), plan.ProxyPort
	if g.Workspace, err = plan.FindWorkspace(host, s.work(), nil); err != nil {
		return err
	}
	g.Workspace.Backend = g.backend
	g.Plan = func() (*plan.Plan, error) { return plan.Compile(host, g.Workspace, pol) }
	j, p, err := g.Launch()
	if err != nil {
		return err
	}
	g.plan = p
	n, err := network.Prepare(network.Config{Program: network.PinOwnProgram(), Policy: pol}, p)
	if err != nil {
		j.Close()
		return err
	}
	defer n.Close()
	defer j.Close()
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("the jail hung; run the doctor again when the machine is less busy"))
	defer cancel()
	j.Build(p, func(uint64, *pathguard.Refusal, uint64) {})
	defer context.AfterFunc(ctx, j.Close)()
	allowed := []policy.Grant{{Kind: policy.GrantHost, Target: fmt.Sprintf("127.0.0.1:%d", s.Allowed)}}
	err = n.Attach(j, network.Hooks{
		Grants: func() []policy.Grant { return allowed }, Refused: func(r *pathguard.Refusal) string { return string(r.Rule) },
		Connected: func(string, string) {}, Failed: func(error) {}, // the tries at the proxy show it
	})
	call := j.NewCall()
	spawn := &wire.Spawn{Args: s.args(), Env: p.Env, Last: true, Mode: pathguard.Mode{Tool: plan.Shell, Restraint: pathguard.RestrainNone}}
	// If the jail could not be built, this says why.
	if _, startErr := call.Start(spawn, int(input.Fd()), int(output.Fd()), int(output.Fd())); startErr != nil || err != nil {
		return cmp.Or(context.Cause(ctx), startErr, err)
	}
	_, err = call.Wait(nil)
	return cmp.Or(context.Cause(ctx), err)
}
