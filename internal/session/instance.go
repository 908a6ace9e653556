package session

import (
	"context"
	"errors"
	"fmt"

	"supervisor/internal/grants"
	"supervisor/internal/jail"
	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/pathguard"
	"supervisor/internal/refusals"
)

// instance is one jail, and what ends with it.
type instance struct {
	*jail.Jail
	plan     *plan.Plan
	env      []string
	refusals *router
	spool    *spool
	keeper   *grants.Keeper
}

// build returns once the jail is known to work.
func (s *Session) build(j *jail.Jail, p *plan.Plan) (*instance, error) {
	in := &instance{
		Jail: j, plan: p, env: p.UnattendedEnv(),
		refusals: newRouter(refusals.NewAdvisor(p), s.journal, &s.notices), spool: newSpool(jailFiles{j}),
		keeper: grants.New(j, p, s.gate.desk.Standing),
	}
	p.Borrows = true
	j.Build(p, in.refusals.receive)
	go func() {
		in.refusals.run(j.Done())
		j.Close()
	}()
	if err := in.check(s.Offers(plan.Shell)); err != nil {
		j.Close()
		return nil, err
	}
	return in, nil
}

// check makes a first call. A first command also prepares what later ones reuse.
func (in *instance) check(runsCommands bool) error {
	if !runsCommands {
		_, err := in.NewCall().Tool(context.Background(), &wire.Tool{})
		if _, answered := errors.AsType[*wire.ToolFailure](err); answered {
			return nil
		}
		return err
	}
	null, err := devNull()
	if err != nil {
		return err
	}
	call := in.NewCall()
	if _, err = call.Start(in.shell(":", pathguard.Mode{}), null, null, null); err == nil {
		_, err = call.Wait(nil)
	}
	if _, ok := errors.AsType[*jail.ExecError](err); ok {
		return fmt.Errorf("cannot run bash in the jail: %w; install it in a folder on PATH", err)
	}
	return err
}

// shell starts in the working directory, which is init's own.
func (in *instance) shell(script string, mode pathguard.Mode) *wire.Spawn {
	return &wire.Spawn{Args: []string{"bash", "-c", "--", script}, Env: in.env, Mode: mode}
}

func (in *instance) hasEnded() bool {
	select {
	case <-in.Done():
		return true
	default:
		return false
	}
}
