package mcpproc

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/audit"
	"supervisor/internal/cli"
	"supervisor/internal/jail"
	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/mcpproxy"
	"supervisor/internal/network"
	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/secrets"
	"supervisor/internal/sys"
	"supervisor/internal/text"
)

// grace is how long a server has to end by itself, once its input has.
const grace = 500 * time.Millisecond

// A warden sees one start of one server through.
type warden struct {
	conn wire.Conn[report, order]
	// dismissed is closed when "serve" is done with the server, or dead.
	dismissed chan struct{}
	// hasJail says that there is something to put away before the process exits.
	hasJail atomic.Bool

	jail    *jail.Jail
	plan    *plan.Plan
	tokens  *tokens
	network *network.Network
	journal *cli.Journal
}

// Warden is the main function under WardenName. It returns the exit status.
func Warden() int {
	w := &warden{conn: wire.Conn[report, order]{FD: unix.Stdin}, dismissed: make(chan struct{})}
	o, descriptors, err := w.conn.Receive()
	if err != nil || len(descriptors) != 3 {
		return cli.Fail(errors.New("only serve starts " + WardenName))
	}
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE) // the client may have closed standard error
	go w.awaitDismissal()
	if err = w.prepare(o, sys.FDPath(descriptors[0])); err == nil {
		err = w.run(&o.Server, descriptors[1], descriptors[2])
	}
	last := &report{Ended: new(text.Safe(err.Error()))}
	if errors.Is(err, mcpproxy.ErrReplaced) {
		last = &report{Replaced: &struct{}{}}
	}
	_ = w.conn.Send(last) // nobody may be left to tell
	return 0
}

// awaitDismissal does not wait for a keyring or a secret's command. Whatever has been started ends with this process.
func (w *warden) awaitDismissal() {
	_, _, _ = w.conn.Receive() // no second order comes
	close(w.dismissed)
	if time.Sleep(grace); w.hasJail.Load() {
		time.Sleep(patience)
	}
	os.Exit(0)
}

func (w *warden) prepare(o *order, program string) error {
	shell, pol, err := o.Workspace.find()
	if err != nil {
		return err
	}
	own, err := shell.ForServer(o.Server)
	if err != nil {
		return err
	}
	if w.jail, w.plan, err = own.Launch(program); err != nil {
		return err
	}
	secrets.Shield()
	if w.tokens, err = fetch(shell, pol, &o.Server); err == nil {
		w.network, err = own.Equip(w.plan, w.tokens.fetched, network.PinOwnProgram(), false)
	}
	if err != nil {
		w.jail.Close()
		return err
	}
	w.hasJail.Store(true)
	w.journal = own.OpenJournal("server "+o.Server.Name, w.plan, w.tokens.fetched)
	w.journal.Redactor = cli.Redactor(w.tokens.all())
	return nil
}

// run returns why the server has ended, once nothing of its jail is left.
func (w *warden) run(s *policy.Server, input, output int) error {
	began, witness := time.Now(), newWitness(s.Name, w.plan, w.journal)
	w.jail.OnTouches(w.journal.Touches)
	w.jail.Build(w.plan, witness.refused)
	call := w.jail.NewCall()
	w.journal.Call(call.ID, "server", audit.ArgsText(w.plan.Server().Command, w.journal.Secrets))
	status, err := w.serve(call, witness, input, output)
	w.jail.Close()
	w.network.Close()
	outcome := "ok"
	if status != 0 {
		outcome = "error"
		witness.suspectArguments(w.plan)
	}
	w.journal.Exit(call.ID, status, outcome, time.Since(began))
	w.journal.Close(status)
	if errors.Is(err, mcpproxy.ErrReplaced) {
		return err
	}
	return witness.account(err)
}

// serve returns the status for the log, and an error that is never nil.
func (w *warden) serve(call *jail.Call, witness *witness, input, output int) (int, error) {
	noGrants := func() []policy.Grant { return nil }
	if err := w.network.Attach(w.jail, w.journal.NetworkHooks(noGrants, witness.refusedHost, witness.say)); err != nil {
		return cli.ExitRefused, err
	}
	errorStream, err := witness.listen()
	if err != nil {
		return cli.ExitRefused, err
	}
	command := w.plan.Server().Command
	spawn := &wire.Spawn{Args: command, Env: w.plan.Env, Last: true, Mode: pathguard.Mode{Tool: plan.Shell, Restraint: pathguard.RestrainNone}}
	_, err = call.Start(spawn, input, output, errorStream)
	sys.CloseAll([]int{input, output, errorStream})
	if failed, ok := errors.AsType[*jail.ExecError](err); ok {
		return cli.ExitCannotExecute, fmt.Errorf("cannot execute %s: %w; %s", command[0], failed.Errno, execRemedy(failed.Errno, w.plan.Server()))
	} else if err != nil {
		return cli.ExitRefused, err
	}
	var toRedact []revealed
	for _, secret := range w.tokens.all() {
		toRedact = append(toRedact, revealed{secret.Name, secret.Value.Reveal()})
	}
	_ = w.conn.Send(&report{Started: &toRedact}) // without "serve", the warden is dismissed
	return w.await(call)
}

func execRemedy(errno unix.Errno, s *policy.Server) string {
	isAbsent, isPath := errno == unix.ENOENT || errno == unix.ENOTDIR, strings.Contains(s.Command[0], "/")
	switch {
	case errno == unix.EACCES && isPath && s.IsPlugins():
		return "make it executable with chmod +x, and import the plugin again"
	case !isAbsent:
		return "name an executable program in command"
	case strings.Contains(s.Command[0], " ") && s.IsPlugins():
		return "name only the program in command, and its arguments in args"
	case strings.HasPrefix(s.Command[0], "./") && s.IsPlugins():
		return "add that file to the package, or install its interpreter"
	case s.IsPlugins():
		return "install it on PATH outside the workspace; a program in the package is named as ./NAME"
	}
	return "install it on PATH outside the workspace, or write its full path in command and list its folder and its interpreter's under readable"
}

func (w *warden) await(call *jail.Call) (status int, err error) {
	ended := make(chan ending, 1)
	go func() { ended <- endOf(call) }()
	select {
	case e := <-ended:
		return e.status, e.cause
	case <-w.tokens.replaced:
		err = mcpproxy.ErrReplaced
		call.Signal(unix.SIGTERM, true)
	case <-w.dismissed:
		err = errors.New("it was stopped")
	}
	select {
	case e := <-ended:
		// A crash closes the server's output, and "serve" may act on that first.
		if !errors.Is(err, mcpproxy.ErrReplaced) {
			return e.status, e.cause
		}
	case <-time.After(grace):
	}
	return 0, err
}

type ending struct {
	status int
	cause  error
}

func endOf(call *jail.Call) ending {
	status, err := call.Wait(nil)
	if err != nil {
		return ending{cli.ExitRefused, err}
	}
	if call.Hit != nil {
		return ending{status, fmt.Errorf("it exited with status %d: %s", status, call.Hit)}
	}
	return ending{status, fmt.Errorf("it exited with status %d", status)}
}
