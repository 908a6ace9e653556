// Command supervisor-mcp is "supervisor serve". It is a program of its own because
// the MCP library is slow to start, which every jail's init would pay for.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"

	"golang.org/x/sys/unix"

	"supervisor/internal/cli"
	"supervisor/internal/heap"
	"supervisor/internal/mcpproc"
	"supervisor/internal/mcpserve"
	"supervisor/internal/network"
	"supervisor/internal/secrets/source"
	"supervisor/internal/session"
)

// version is set by the linker.
var version string

func main() { os.Exit(actAs(cli.Invocation())) }

// actAs picks the program's role by the name that it was started under.
func actAs(name string, args []string) int {
	switch name {
	case network.CarrierName:
		return carry()
	case cli.ExplainCommandName:
		return explainCommand(args)
	case cli.SecretCommandName:
		return cli.Exit(manageSecrets(args))
	case cli.PluginCommandName:
		return managePlugins(args)
	case cli.SetupCommandName:
		return cli.Exit(setUpAgent(args))
	case cli.DoctorCommandName:
		return examine(args)
	}
	if name == source.HelperName && len(args) > 0 {
		return readKeyring(args)
	}
	cli.KeyringHelper = func() string { return cli.OwnProgram }
	if name == mcpproc.WardenName {
		return mcpproc.Warden()
	}
	return cli.Exit(run(args))
}

func run(args []string) (err error) {
	options, address, err := parse(args)
	if err != nil {
		return err
	}
	// Threads that wait on standard input and on the jail's socket hold a processor each.
	runtime.GOMAXPROCS(min(runtime.NumCPU(), 8) + 2)
	heap.Tune()
	ctx, stop := signal.NotifyContext(context.Background(), unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	defer stop()
	// A client that is gone must show as a failed write, so that the log gets its last record.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)

	program, err := cli.Sibling(cli.MainProgram)
	if err != nil {
		return err
	}
	s, err := session.Open(program, options)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			s.Close(cli.ExitRefused)
		} else {
			s.Close(0)
		}
	}()
	toolbox, proxy, err := offer(s)
	if err != nil {
		return err
	}
	defer proxy.Close()
	server := mcpserve.New(cli.Version(version), toolbox, proxy)
	if address != nil {
		return serveBoth(ctx, server, s, *address)
	}
	serveStdio(ctx, server)
	return nil
}

// parse returns a nil address without --listen.
func parse(args []string) (options cli.Options, address *mcpserve.Address, err error) {
	var listen string
	flags := append(options.Flags(), cli.Flag{
		Name: "--listen", Placeholder: "ADDRESS", Value: &listen, Help: "also serve HTTP, on a loopback [HOST:]PORT or on unix:PATH",
	})
	operands, err := cli.Command{Name: "serve", Usage: "[flags]", Flags: flags}.Parse(args)
	switch {
	case err != nil:
		return options, nil, err
	case len(operands) > 0:
		return options, nil, fmt.Errorf("serve takes only flags, not %q; see \"supervisor serve --help\"", operands[0])
	case listen == "":
		return options, nil, nil
	}
	parsed, err := mcpserve.ParseAddress(listen)
	if err != nil {
		return options, nil, fmt.Errorf("--listen %s: %w", listen, err)
	}
	return options, &parsed, nil
}
