package main

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"supervisor/internal/cli"
	"supervisor/internal/jail"
	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/pathguard"
	"supervisor/internal/refusals"
	"supervisor/internal/sys"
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
	setting, err := options.Find()
	if err != nil {
		return cli.Fail(err)
	}
	j, p, err := setting.Launch(ownProgram)
	if err != nil {
		return cli.Fail(err)
	}

	printer := &refusalPrinter{advisor: sync.OnceValue(func() refusals.Advisor { return refusals.NewAdvisor(p) }), tty: tty}
	j.Build(p, printer.print)
	job := &job{call: j.NewCall(), tty: tty}
	status, err := job.run(&wire.Spawn{Args: command, Env: p.Env, Last: true}, streams, p.PrepareNext)
	j.Close()
	if tty != nil {
		tty.Close()
	}
	if rest := printer.digest.Rest(); rest != "" {
		cli.Say(rest)
	}
	if failed, ok := errors.AsType[*jail.ExecError](err); ok {
		return reportExecError(command[0], failed.Errno, p, printer.advisor())
	} else if err != nil {
		return cli.Fail(err)
	}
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

// refusalPrinter tells the user of refusals as they happen.
type refusalPrinter struct {
	advisor func() refusals.Advisor
	tty     *terminal.Terminal
	digest  refusals.Digest
}

func (p *refusalPrinter) print(_ uint64, r *pathguard.Refusal) {
	if advisor := p.advisor(); !advisor.Rules.IsExpected(r) && advisor.IsReal(r) && p.digest.Admit(r) {
		_ = sys.WriteAll(unix.Stderr, []byte(cli.Line(advisor.Describe(r))+p.tty.Newline())) // there is nowhere else to say it
	}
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
