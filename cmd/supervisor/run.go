package main

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/cli"
	"supervisor/internal/grants"
	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/pathguard"
	"supervisor/internal/refusals"
	"supervisor/internal/terminal"
)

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
	if err := options.EnterWorktree(cli.OwnProgram); err != nil {
		return cli.Fail(err)
	}
	setting, err := options.Find()
	if err != nil {
		return cli.Fail(err)
	}
	j, p, err := setting.Launch(cli.OwnProgram)
	if err != nil {
		return cli.Fail(err)
	}
	p.Borrows = tty.CanAsk() || grants.AreSaved(p)
	r := &runner{jail: j, plan: p, tty: tty, advisor: sync.OnceValue(func() refusals.Advisor { return refusals.NewAdvisor(p) })}
	used, err := setting.FetchSecrets()
	if err == nil {
		r.network, err = setting.Equip(p, used, setting.PinSibling(p), true)
	}
	if err != nil {
		j.Close()
		return cli.Fail(err)
	}
	j.Build(p, r.refused)
	// No refusal can come before the command starts.
	r.journal = setting.OpenJournal("run", p, used)
	j.OnTouches(r.journal.Touches)
	job := &job{call: j.NewCall(), tty: tty}
	spawn := &wire.Spawn{Args: p.GuestCommand(command), Env: p.Env, Last: true, Mode: pathguard.Mode{Tool: plan.Shell, Restraint: pathguard.RestrainNone}}
	if p.Borrows {
		r.openDesk(setting, spawn)
	}
	began := time.Now()
	status, err := r.run(setting, job, spawn, streams)
	status = r.finish(command[0], status, err)
	r.reportLimit(job.call, status, time.Since(began))
	r.journal.Close(status)
	job.passOnInterrupt(status)
	return status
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
	onHost := program
	if strings.Contains(program, "/") {
		onHost = pathguard.AbsoluteFrom(p.Workdir, program)
	}
	onHost, err := exec.LookPath(onHost)
	if err == nil {
		onHost, err = filepath.EvalSymlinks(onHost)
	}
	isOutside := false
	if err == nil {
		zone := advisor.Rules.Judge(pathguard.Read, onHost, pathguard.File).Zone()
		isOutside = zone == pathguard.Outside || zone == pathguard.Private
	}
	// Without namespaces, a program outside is closed and not absent.
	isAbsent := errno == unix.ENOENT || errno == unix.ENOTDIR || (errno == unix.EACCES && isOutside && p.Rules.SharesHost())
	switch {
	case !isAbsent:
		cli.Say(fmt.Sprintf("%s: cannot execute: %v", program, errno))
		return cli.ExitCannotExecute
	case p.Image != nil && (!isOutside || !strings.Contains(program, "/")):
		cli.Say(program + ": command not found in the image, or its interpreter or loader is not there")
	case err != nil:
		cli.Say(program + ": command not found")
	case isOutside:
		cli.Say(advisor.Describe(&pathguard.Refusal{Op: pathguard.Read, Path: onHost, Rule: pathguard.RuleOutside}))
	default:
		cli.Say(program + ": its interpreter or loader is not in the jail; list that under paths.readable in your config")
	}
	return cli.ExitNotFound
}
