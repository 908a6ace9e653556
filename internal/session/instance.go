package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"supervisor/internal/grants"
	"supervisor/internal/jail"
	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/network"
	"supervisor/internal/pathguard"
	"supervisor/internal/refusals"
)

// instance is one jail, and what ends with it.
type instance struct {
	*jail.Jail
	plan     *plan.Plan
	env      []string
	bash     string // sh on an image that has no bash, and empty on one that has neither
	refusals *router
	spool    *spool
	keeper   *grants.Keeper
	network  *network.Network
	close    func()
}

// build returns once the jail is known to work.
func (s *Session) build(j *jail.Jail, p *plan.Plan) (*instance, error) {
	p.Borrows = true
	setting := s.launcher.latest
	n, err := setting.Equip(p, s.secrets, s.launcher.carrier, false)
	if err != nil {
		j.Close()
		return nil, err
	}
	in := &instance{
		Jail: j, plan: p, env: p.UnattendedEnv(), bash: "bash", network: n,
		refusals: newRouter(refusals.NewAdvisor(p), s.journal, &s.notices), spool: newSpool(jailFiles{j}),
		keeper: grants.New(j, p, s.gate.desk.Standing),
	}
	j.OnTouches(s.journal.Touches)
	j.Build(p, in.refusals.receive)
	err = n.Attach(j, s.journal.NetworkHooks(s.gate.desk.Standing, in.refusals.receiveHost, s.notices.add))
	stopAgent, agentErr := setting.ServeSSHAgent(j, p, s.journal, s.notices.add)
	in.close = sync.OnceFunc(func() {
		j.Close()
		stopAgent()
		n.Close()
	})
	go func() {
		in.refusals.run(j.Done())
		in.Close()
	}()
	if err = cmp.Or(in.check(s.Offers(plan.Shell)), err, agentErr); err != nil {
		in.Close()
		return nil, err
	}
	if in.bash == "sh" {
		s.notices.add("The image has no bash, so commands run in its sh.")
	}
	return in, nil
}

// Close ends the jail and its connections, and frees the ports that it published.
func (in *instance) Close() { in.close() }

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
	switch _, isMissing := errors.AsType[*jail.ExecError](err); {
	case !isMissing:
		return err
	case in.plan.Image == nil:
		return fmt.Errorf("cannot run bash in the jail: %w; install it in a folder on PATH", err)
	case in.bash == "bash":
		in.bash = "sh"
		return in.check(true)
	}
	in.bash = ""
	return nil
}

// shell starts in the working directory, which is init's own.
func (in *instance) shell(script string, mode pathguard.Mode) *wire.Spawn {
	return &wire.Spawn{Args: []string{in.bash, "-c", "--", script}, Env: in.env, Mode: mode}
}

func (in *instance) hasEnded() bool {
	select {
	case <-in.Done():
		return true
	default:
		return false
	}
}
