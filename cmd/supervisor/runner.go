package main

import (
	"context"
	"errors"
	"sync"

	"supervisor/internal/audit"
	"supervisor/internal/cli"
	"supervisor/internal/jail"
	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/network"
	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/refusals"
	"supervisor/internal/terminal"
)

// runner sees one command through its jail.
type runner struct {
	jail    *jail.Jail
	plan    *plan.Plan
	tty     *terminal.Terminal
	advisor func() refusals.Advisor // built only if there is something to say
	journal *cli.Journal
	network *network.Network

	questioner *questioner // nil in a jail that no grant can widen
	questions  sync.WaitGroup
	endAsking  context.CancelFunc

	reporting sync.Mutex
	digest    refusals.Digest
}

// run returns once the jail has ended and all its output is written.
func (r *runner) run(setting *cli.Setting, job *job, spawn *wire.Spawn, streams []int) (status int, err error) {
	r.journal.Call(job.call.ID, "run", audit.ArgsText(spawn.Args, r.journal.Secrets))
	refused := func(refusal *pathguard.Refusal) string { return r.refusedHost(job.call.ID, refusal) }
	defer r.jail.Close()
	if err := r.network.Attach(r.jail, r.journal.NetworkHooks(r.grants, refused, r.say)); err != nil {
		return 0, err
	}
	stopAgent, err := setting.ServeSSHAgent(r.jail, r.plan, r.journal, r.say)
	defer stopAgent()
	if err != nil {
		return 0, err
	}
	if redactor := r.journal.Redactor; redactor != nil {
		var drain func(int) int
		if streams, drain, err = redactStreams(redactor, streams); err != nil {
			return 0, err
		}
		r.tty.Filter(redactor.Writer)
		defer func() { status = drain(status) }()
		defer r.jail.Close() // first, since the output ends with the jail
	}
	return job.run(spawn, streams, func() {
		if r.plan.PrepareNext(); r.questioner != nil {
			r.questioner.keeper.Withdraw(spawn.Mode.Openings)
		}
	})
}

// finish releases what has served the jail, and returns the exit status.
func (r *runner) finish(program string, status int, err error) int {
	if r.questioner != nil {
		r.endAsking()
		r.questions.Wait()
		r.questioner.desk.Close()
	}
	r.network.Close()
	if r.tty != nil {
		r.tty.Close()
	}
	if rest := r.digest.Rest(); rest != "" {
		cli.Say(rest + `; see "supervisor log --denied"`)
	}
	if failed, ok := errors.AsType[*jail.ExecError](err); ok {
		return reportExecError(r.journal.Redactor.String(program), failed.Errno, r.plan, r.advisor())
	} else if err != nil {
		return cli.Fail(err)
	}
	return status
}

// refused asks the user about a refusal that is held, and tells them of one that stands.
func (r *runner) refused(call uint64, refusal *pathguard.Refusal, question uint64) {
	switch isReal := r.advisor().IsReal(refusal); {
	case isReal && question != 0:
		// Opening a wall needs the jail's replies, which come on this goroutine.
		r.questions.Go(func() {
			answer := r.questioner.answer(question, refusal)
			if !answer.Again {
				r.report(call, refusal)
			}
			r.jail.Answer(answer)
			r.questioner.keeper.Withdraw(answer.Lasting)
		})
	case isReal:
		r.report(call, refusal)
	case question != 0:
		r.jail.Answer(&wire.Answer{Question: question})
	}
}

func (r *runner) grants() []policy.Grant {
	if r.questioner == nil {
		return r.plan.Calls.Grants
	}
	return r.questioner.desk.Standing()
}

// refusedHost returns nothing if the user lets the connection through.
func (r *runner) refusedHost(call uint64, refusal *pathguard.Refusal) string {
	if r.questioner != nil && r.questioner.allowsHost(refusal) {
		return ""
	}
	r.report(call, refusal)
	return r.advisor().Describe(refusal)
}

func (r *runner) say(message string) { r.tty.Say(cli.Line(r.journal.Redactor.String(message))) }

func (r *runner) report(call uint64, refusal *pathguard.Refusal) {
	r.reporting.Lock()
	defer r.reporting.Unlock()
	expected := r.advisor().Rules.IsExpected(refusal)
	r.journal.Refusal(call, refusal, expected)
	if !expected && r.digest.Admit(refusal) {
		r.say(r.advisor().Describe(refusal))
	}
}
