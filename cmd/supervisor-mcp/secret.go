package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"supervisor/internal/cli"
	"supervisor/internal/policy"
	"supervisor/internal/secrets"
	"supervisor/internal/secrets/input"
	"supervisor/internal/secrets/kernelring"
	"supervisor/internal/secrets/service"
	"supervisor/internal/secrets/source"
	"supervisor/internal/text"
)

const secretHelp = `Usage: supervisor secret COMMAND [flags]

  set NAME     store a secret, from a hidden prompt or from standard input
  list         list names and sources, and never a value
  rm NAME      remove a secret
  reload NAME  restart the MCP servers that have a secret, as set and rm do

Give one to a jail with --secret NAME[@HOST]. Each command lists its flags with --help.
`

func manageSecrets(args []string) error {
	secrets.Shield()
	if len(args) == 0 {
		return errors.New(`secret needs one of set, list, rm and reload; see "supervisor secret --help"`)
	}
	switch args[0] {
	case "-h", "--help":
		fmt.Print(secretHelp)
		return nil
	case "set":
		return setSecret(args[1:])
	case "list":
		return listSecrets(args[1:])
	case "rm":
		return removeSecret(args[1:])
	case "reload":
		return reloadSecret(args[1:])
	}
	return errors.New("unknown command secret " + args[0] + text.Suggest(args[0], []string{"set", "list", "rm", "reload"}) + `; see "supervisor secret --help"`)
}

// A store is a keyring that we may change.
type store interface {
	Set(account string, value secrets.Value) error
	Remove(account string) error
}

// An entry is where one secret is stored.
type entry struct {
	name string
	at   policy.SecretSource
	// isRead says that a jail's start looks there.
	isRead bool
}

func policyFlag(name *string) cli.Flag {
	return cli.Flag{Name: "--policy", Placeholder: "FILE", Value: name, Help: "also take sources from this file"}
}

// parseEntry quotes no operand that may be a value.
func parseEntry(command string, args []string) (entry, error) {
	var inKernel bool
	var policyName string
	operands, err := cli.Command{Name: "secret " + command, Usage: "[flags] NAME", Flags: []cli.Flag{
		{Name: "--kernel", Switch: &inKernel, Help: "use the kernel's keyring, which lasts until the next restart"}, policyFlag(&policyName),
	}}.Parse(args)
	if err != nil {
		return entry{}, err
	}
	if len(operands) != 1 {
		return entry{}, fmt.Errorf("secret %s takes one NAME; a value comes from the prompt or standard input, since every process can read arguments", command)
	}
	pol, err := cli.OwnPolicy(policyName)
	if err == nil {
		err = pol.CheckSecretName(operands[0])
	}
	if err != nil {
		return entry{}, err
	}
	e := entry{name: operands[0], at: pol.SourceOf(operands[0]), isRead: true}
	if inKernel && e.at.Kind != policy.FromKernel {
		e.at, e.isRead = policy.SecretSource{Kind: policy.FromKernel, Where: kernelring.Prefix + e.name}, false
	}
	if e.at.Kind != policy.FromKernel && e.at.Kind != policy.FromKeyring {
		return entry{}, fmt.Errorf("the secret %s comes from %s; change it there, or take that source out of your config", e.name, source.Describe(e.at))
	}
	return e, nil
}

func (e entry) open() (store, error) {
	if e.at.Kind == policy.FromKernel {
		return kernelring.Ring{}, nil
	}
	keyring, err := openKeyring()
	if errors.Is(err, service.ErrAbsent) {
		err = fmt.Errorf("%w; --kernel needs no keyring program", err)
	}
	return keyring, err
}

func setSecret(args []string) error {
	e, err := parseEntry("set", args)
	if err != nil {
		return err
	}
	if err := e.set(); err != nil {
		return fmt.Errorf("cannot store the secret %s: %w", e.name, err)
	}
	if restartUsersOf(e.at); !e.isRead {
		cli.Say(fmt.Sprintf("stored; to use it, put kernel = %q under [secrets.%s] in your config", e.at.Where, e.name))
	}
	return nil
}

// set connects first, so that nobody types a value in vain.
func (e entry) set() error {
	into, err := e.open()
	if err != nil {
		return err
	}
	value, err := input.Read("Value of " + e.name + " (not shown): ")
	if err != nil {
		return fmt.Errorf("%w; type it at the prompt, or pipe it in", err)
	}
	return into.Set(e.at.Where, value)
}

func removeSecret(args []string) error {
	e, err := parseEntry("rm", args)
	if err != nil {
		return err
	}
	from, err := e.open()
	if err == nil {
		err = from.Remove(e.at.Where)
	}
	if errors.Is(err, secrets.ErrMissing) {
		err = fmt.Errorf(`%w; see "supervisor secret list"`, err)
	}
	if err != nil {
		return fmt.Errorf("cannot remove the secret %s: %w", e.name, err)
	}
	restartUsersOf(e.at)
	return nil
}

func announcePrompt() { cli.Say("waiting for you to answer the keyring's prompt") }

// openKeyring allows prompts if a person sees our messages. Standard input may be the value.
func openKeyring() (*service.Keyring, error) {
	bus, err := source.FindBus(os.Environ())
	if err != nil {
		return nil, err
	}
	if !cli.IsTerminal(unix.Stderr) {
		return service.Open(bus, nil)
	}
	return service.Open(bus, announcePrompt)
}

// readKeyring serves a supervisor that is starting a jail.
func readKeyring(args []string) int {
	secrets.Shield()
	var announce func()
	if slices.Contains(args, source.HelperPrompts) {
		announce = announcePrompt
	}
	keyring, err := service.Open(source.Bus(args[0]), announce)
	source.Answer(os.Stdin, func(kind policy.SourceKind, account string) ([]byte, error) {
		if err != nil {
			return nil, err
		}
		return keyring.Get(kind, account)
	})
	return 0
}
