package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"supervisor/internal/cli"
	"supervisor/internal/plugin/manage"
	"supervisor/internal/plugin/manifest"
	"supervisor/internal/secrets"
	"supervisor/internal/text"
)

type pluginCommand struct {
	name, usage, summary string
	run                  func(*pluginCall, []string) error
}

func pluginCommands() []pluginCommand {
	return []pluginCommand{
		{"validate", "SOURCE", "check a file, a folder or a repository", validatePlugin},
		{"import", "SOURCE", "copy one in for review, from a path, a git URL or GitHub's OWNER/NAME", importPlugin},
		{"review", "ID", "show all that it would get, and a token for enable", reviewPlugin},
		{"enable", "ID", "switch on the reviewed content", enablePlugin},
		{"disable", "ID", "switch it off, and keep its values and data", disablePlugin},
		{"configure", "ID [NAME[=VALUE]]...", "show or set the variables of its servers", configurePlugin},
		{"list", "", "list this project's plugins", listPlugins},
		{"remove", "ID", "delete it, with its values and data", removePlugin},
		{"sign", "PATH", "sign a package with an Ed25519 key", signPlugin},
	}
}

func managePlugins(args []string) int {
	secrets.Shield()
	if len(args) == 0 {
		return cli.Fail(errors.New(`plugin needs a command; see "supervisor plugin --help"`))
	}
	var names []string
	help := "Usage: supervisor plugin COMMAND [flags]\n\n"
	for _, c := range pluginCommands() {
		if c.name == args[0] {
			return failWithLines(c.run(&pluginCall{pluginCommand: c}, args[1:]))
		}
		names, help = append(names, c.name), help+fmt.Sprintf("  %-32s%s\n", c.name+" "+c.usage, c.summary)
	}
	if args[0] != "-h" && args[0] != "--help" {
		return cli.Fail(errors.New("unknown command plugin " + args[0] + text.Suggest(args[0], names) + `; see "supervisor plugin --help"`))
	}
	fmt.Print(help + "\nEach command lists its flags with --help.\n")
	return 0
}

// errInvalid ends validate, which has said why.
var errInvalid = errors.New("the package is not valid")

// failWithLines gives each of a manifest's problems a line. Any other line break stays escaped.
func failWithLines(err error) int {
	if errors.Is(err, errInvalid) {
		return 1
	}
	problems, ok := errors.AsType[manifest.Problems](err)
	if !ok {
		return cli.Exit(err)
	}
	for _, problem := range problems {
		cli.Say(strings.TrimSuffix(err.Error(), problems.Error()) + problem.String())
	}
	return cli.ExitRefused
}

// A pluginCall is one use of a pluginCommand.
type pluginCall struct {
	pluginCommand
	asJSON  bool
	options cli.Options
	setting *cli.Setting
}

// parse wants the operands that the usage names.
func (c *pluginCall) parse(args []string, flags ...cli.Flag) ([]string, error) {
	flags = append(flags, cli.JSONFlag(&c.asJSON), cli.Flag{Name: "--workdir", Placeholder: "DIR", Value: &c.options.Workdir, Help: "a folder of the project (default: the current one)"})
	usage := strings.TrimSpace("[flags] " + c.usage)
	operands, err := cli.Command{Name: "plugin " + c.name, Usage: usage, Flags: flags}.Parse(args)
	if err != nil {
		return nil, err
	}
	if want := min(len(c.usage), 1); len(operands) < want || (len(operands) > want && !strings.HasSuffix(c.usage, "...")) {
		return nil, fmt.Errorf(`the usage is "supervisor plugin %s %s"; see its --help`, c.name, usage)
	}
	c.setting, err = c.options.Find()
	return operands, err
}

func (c *pluginCall) manager() (manage.Manager, error) {
	store, err := c.setting.PluginStore()
	return manage.Manager{Store: store, Reader: c.reader(), Now: time.Now}, err
}

// open is parse and manager, for a command whose first operand is an id.
func (c *pluginCall) open(args []string, flags ...cli.Flag) (manage.Manager, []string, error) {
	operands, err := c.parse(args, flags...)
	if err != nil {
		return manage.Manager{}, nil, err
	}
	m, err := c.manager()
	return m, operands, err
}

// command returns one of ours to paste, for the same project.
func (c *pluginCall) command(words ...string) string {
	if c.options.Workdir != "" {
		words = append(words, "--workdir", text.ShellWord(c.options.Workdir))
	}
	return "supervisor plugin " + strings.Join(words, " ")
}

// answer prints a value for --json, and otherwise lines.
func answer[T any](c *pluginCall, value T, lines ...string) error {
	if c.asJSON {
		return cli.PrintJSON(value)
	}
	var out strings.Builder
	for _, line := range lines {
		out.WriteString(text.Safe(line) + "\n")
	}
	_, err := os.Stdout.WriteString(out.String())
	return err
}
