// Command supervisor runs commands in a jail. Under another name it is also that
// jail's init, so it links nothing that is slow to start.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"supervisor/internal/cli"
	"supervisor/internal/doctor/probe"
	"supervisor/internal/helptext"
	"supervisor/internal/jail/jailinit"
	"supervisor/internal/jail/wire"
	"supervisor/internal/limits"
	"supervisor/internal/text"
)

// version is set by the linker.
var version string

type command struct {
	name, summary string
	run           func(args []string) int
}

func commands() []command {
	return []command{
		{"run", "run one command in a jail", run},
		{"serve", "serve a jailed shell and file tools over MCP", handedOver(cli.MCPProgram)},
		{"setup", "make a coding agent use the jail in place of its own tools", handedOver(cli.SetupCommandName)},
		{"explain", "show the verdict for a path or a command, or the whole policy", explain},
		{"trust", "add, list, show or revoke trusted folders", manageTrust},
		{"secret", "store, list or remove secrets in the keyring", handedOver(cli.SecretCommandName)},
		{"plugin", "import, review, enable and configure plugins", handedOver(cli.PluginCommandName)},
		{"approve", "answer questions and revoke grants from another terminal", approve},
		{"log", "show or verify the audit log, or review a run", showLog},
		{"doctor", "prove the walls on this host, and check the keyring and containerd", handedOver(cli.DoctorCommandName)},
		{"completion", "print the completion script for bash, zsh or fish", printCompletion},
		{"version", "print the version", printVersion},
		{"help", "print this text", printHelp},
	}
}

func main() { os.Exit(actAs(cli.Invocation())) }

// actAs picks the program's role by the name that it was started under.
func actAs(name string, args []string) int {
	switch {
	case name == wire.InitName:
		return jailinit.Main(args)
	case name == wire.LenderName:
		return jailinit.Lend()
	case name == limits.SweeperName:
		return limits.Sweep(args)
	case filepath.Base(name) == probe.Name:
		return probe.Main(args)
	}
	return dispatch(args)
}

func dispatch(args []string) int {
	if len(args) == 0 {
		fmt.Fprint(os.Stderr, help())
		return cli.ExitRefused
	}
	name := strings.TrimPrefix(args[0], "--")
	if name == "-h" {
		name = "help"
	}
	var names []string
	for _, c := range commands() {
		if c.name == name {
			return c.run(args[1:])
		}
		names = append(names, c.name)
	}
	return cli.Fail(errors.New("unknown command " + args[0] + text.Suggest(name, names) + `; see "supervisor help"`))
}

func help() string {
	out := "Usage: supervisor COMMAND [flags]\n\n"
	for _, c := range commands() {
		out += fmt.Sprintf("  %-10s  %s\n", c.name, c.summary)
	}
	return out + "\nEach command lists its flags with --help.\n"
}

func printHelp(args []string) int {
	var asManual bool
	words, err := cli.Command{Name: "help", Usage: "[COMMAND | --man]", Flags: []cli.Flag{
		{Name: "--man", Switch: &asManual, Help: "print the manual page, for \"man -l -\""},
	}}.Parse(args)
	switch {
	case err != nil:
	case asManual:
		_, err = fmt.Print(helptext.Manual(cli.Version(version), askForHelp))
	case len(words) > 0:
		if strings.TrimPrefix(words[0], "--") == "run" {
			words = words[:1] // it would start the rest as a command
		}
		return dispatch(append(words, "--help"))
	default:
		fmt.Print(help())
	}
	return cli.Exit(err)
}

func printVersion(args []string) int {
	var asJSON bool
	operands, err := cli.Command{Name: "version", Usage: "[--json]", Flags: []cli.Flag{cli.JSONFlag(&asJSON)}}.Parse(args)
	switch {
	case err != nil:
	case len(operands) > 0:
		err = fmt.Errorf("unexpected argument %s; see \"supervisor version --help\"", operands[0])
	case asJSON:
		err = cli.PrintJSON(map[string]string{"version": cli.Version(version), "arch": runtime.GOARCH})
	default:
		fmt.Println("supervisor", cli.Version(version), runtime.GOARCH)
	}
	return cli.Exit(err)
}
