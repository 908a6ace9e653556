package main

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"path/filepath"

	"golang.org/x/sys/unix"

	"supervisor/internal/cli"
	"supervisor/internal/doctor"
)

// examine is "supervisor doctor".
func examine(args []string) int {
	var (
		options           cli.Options
		asJSON, asProfile bool
		programs          string
	)
	operands, err := cli.Command{Name: "doctor", Usage: "[flags]", Flags: append(options.Flags(), cli.JSONFlag(&asJSON),
		cli.Flag{Name: "--apparmor-profile", Switch: &asProfile, Help: "only print the AppArmor profile that allows user namespaces"},
		cli.Flag{Name: "--programs", Placeholder: "DIR", Value: &programs, Help: "write that profile for programs that will be installed in DIR"},
	)}.Parse(args)
	switch {
	case err != nil:
		return cli.Exit(err)
	case len(operands) > 0:
		return cli.Fail(fmt.Errorf("doctor takes only flags, not %q; see \"supervisor doctor --help\"", operands[0]))
	case asProfile && asJSON:
		return cli.Fail(errors.New("an AppArmor profile is not JSON; leave out --json"))
	case asProfile:
		return cli.Exit(printProfile(programs))
	case programs != "":
		return cli.Fail(errors.New("--programs is for the AppArmor profile; add --apparmor-profile"))
	}
	ctx, stop := signal.NotifyContext(context.Background(), unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	defer stop()
	report, err := doctor.Examine(ctx, options, checkServeFlags)
	switch {
	case err != nil:
	case asJSON:
		err = cli.PrintJSON(report)
	default:
		_, err = fmt.Print(report)
	}
	if err == nil && !report.Holds {
		return 1
	}
	return cli.Exit(err)
}

func printProfile(folder string) error {
	if folder == "" {
		program, err := cli.Sibling(cli.MainProgram)
		if err != nil {
			return err
		}
		folder = filepath.Dir(program)
	}
	profile, err := doctor.AppArmorProfile(folder)
	if err == nil {
		_, err = fmt.Print(profile)
	}
	return err
}
