package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"supervisor/internal/audit"
	"supervisor/internal/cli"
	"supervisor/internal/grants"
	"supervisor/internal/jail"
	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/pathguard"
	"supervisor/internal/refusals"
	"supervisor/internal/terminal"
)

const ownProgram = "/proc/self/exe"

func run(args []string) int {
	var options cli.Options
	command, err := cli.Command{Name: "run", Usage: "[flags] -- COMMAND [ARGUMENT...]", Flags: options.Flags(), Wraps: true}.Parse(args)
	if err != nil {
		return cli.Exit(err)
	}
	if len(command) == 0 {
		return cli.Fail(errors.New(`no command to run; try "supervisor run -- bash"`))
	}
	tty := terminal.Find()
	streams, err := plainStreams(tty)
	if err != nil {
		return cli.Fail(err)
	}
	options.Interactive = tty != nil && tty.IsInteractive()
	if err := options.EnterWorktree(ownProgram); err != nil {
		return cli.Fail(err)
	}
	setting, err := options.Find()
	if err != nil {
		return cli.Fail(err)
	}
	j, p, err := setting.Launch(ownProgram)
	if err != nil {
		return cli.Fail(err)
	}
	p.Borrows = tty.CanAsk() || grants.AreSaved(p)
	r := &runner{jail: j, plan: p, tty: tty, advisor: sync.OnceValue(func() refusals.Advisor { return refusals.NewAdvisor(p) })}
	j.Build(p, r.refused)
	// No refusal can come before the command starts.
	r.journal = setting.OpenJournal("run", p)
	job := &job{call: j.NewCall(), tty: tty}
	spawn := &wire.Spawn{Args: command, Env: p.Env, Last: true, Mode: pathguard.Mode{Tool: plan.Shell, Restraint: pathguard.RestrainNone}}
	if p.Borrows {
		r.openDesk(setting, spawn)
	}
	status := r.run(job, spawn, streams)
	r.journal.Close(status)
	job.passOnInterrupt(status)
	return status
}

// runner sees one command through its jail.
type runner struct {
	jail    *jail.Jail
	plan    *plan.Plan
	tty     *terminal.Terminal
	advisor func() refusals.Advisor // built only if there is something to say
	journal *cli.Journal

	questioner *questioner // nil in a jail that no grant can widen
	questions  sync.WaitGroup
	endAsking  context.CancelFunc

	reporting sync.Mutex
	digest    refusals.Digest
}

func (r *runner) run(job *job, spawn *wire.Spawn, streams []int) int {
	r.journal.Call(job.call.ID, "run", audit.ArgsText(spawn.Args, r.journal.Secrets))
	status, err := job.run(spawn, streams, func() {
		if r.plan.PrepareNext(); r.questioner != nil {
			r.questioner.keeper.Withdraw(spawn.Mode.Openings)
		}
	})
	r.jail.Close()
	if r.questioner != nil {
		r.endAsking()
		r.questions.Wait()
		r.questioner.desk.Close()
	}
	if r.tty != nil {
		r.tty.Close()
	}
	if rest := r.digest.Rest(); rest != "" {
		cli.Say(rest + `; see "supervisor log --denied"`)
	}
	if failed, ok := errors.AsType[*jail.ExecError](err); ok {
		return reportExecError(spawn.Args[0], failed.Errno, r.plan, r.advisor())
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

func (r *runner) say(message string) { r.tty.Say(cli.Line(message)) }

func (r *runner) report(call uint64, refusal *pathguard.Refusal) {
	r.reporting.Lock()
	defer r.reporting.Unlock()
	expected := r.advisor().Rules.IsExpected(refusal)
	r.journal.Refusal(call, refusal, expected)
	if !expected && r.digest.Admit(refusal) {
		r.say(r.advisor().Describe(refusal))
	}
}

// plainStreams returns the standard streams that go to the command as they are.
func plainStreams(tty *terminal.Terminal) (streams []int, err error) {
	for stream, name := range [...]string{"input", "output", "error"} {
		var st unix.Stat_t
		if unix.Fstat(stream, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR {
			return nil, fmt.Errorf("standard %s is a folder, which would be a way out of the jail; use --add-dir", name)
		}
		if !tty.Has(stream) {
			streams = append(streams, stream)
		}
	}
	return streams, nil
}

func reportExecError(program string, errno unix.Errno, p *plan.Plan, advisor refusals.Advisor) int {
	if errno != unix.ENOENT && errno != unix.ENOTDIR {
		cli.Say(fmt.Sprintf("%s: cannot execute: %v", program, errno))
		return cli.ExitCannotExecute
	}
	onHost := program
	if strings.Contains(program, "/") {
		onHost = pathguard.AbsoluteFrom(p.Workdir, program)
	}
	onHost, err := exec.LookPath(onHost)
	if err == nil {
		onHost, err = filepath.EvalSymlinks(onHost)
	}
	if err != nil {
		cli.Say(program + ": command not found")
	} else if zone := advisor.Rules.Judge(pathguard.Read, onHost, pathguard.File).Zone(); zone == pathguard.Outside || zone == pathguard.Private {
		cli.Say(advisor.Describe(&pathguard.Refusal{Op: pathguard.Read, Path: onHost, Rule: pathguard.RuleOutside}))
	} else {
		cli.Say(program + ": its interpreter or loader is not in the jail; list that under paths.readable in your config")
	}
	return cli.ExitNotFound
}
