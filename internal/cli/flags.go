// Package cli holds what the supervisor's commands share: flags, messages, exit
// codes, and the way from flags to a jail.
package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"supervisor/internal/text"
)

// The exit codes that are the supervisor's own.
const (
	ExitRefused       = 125
	ExitCannotExecute = 126
	ExitNotFound      = 127
)

// Fail reports err and returns ExitRefused.
func Fail(err error) int {
	Say(err.Error())
	return ExitRefused
}

// Flag is one option. Exactly one of Value, List and Switch is set.
type Flag struct {
	Name        string
	Placeholder string
	Help        string
	Value       *string
	List        *[]string
	Switch      *bool
}

// Command describes the command line of one command.
type Command struct {
	Name  string
	Usage string
	Flags []Flag
	// Wraps says that the first operand starts another program's command line.
	Wraps bool
}

// ErrHelp is the error of Parse after it has printed the help.
var ErrHelp = errors.New("help was shown")

// Exit is the exit code for an error of Parse or of the command itself.
func Exit(err error) int {
	if err == nil || errors.Is(err, ErrHelp) {
		return 0
	}
	return Fail(err)
}

// Parse sets the flags and returns the operands.
func (c Command) Parse(args []string) (operands []string, err error) {
	given := map[string]bool{}
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		switch {
		case arg == "--":
			return append(operands, args...), nil
		case arg == "-h" || arg == "--help":
			fmt.Print(c.help())
			return nil, ErrHelp
		case len(arg) > 1 && arg[0] == '-':
			if args, err = c.set(arg, args, given); err != nil {
				return nil, err
			}
		case c.Wraps:
			return append([]string{arg}, args...), nil
		default:
			operands = append(operands, arg)
		}
	}
	return operands, nil
}

func (c Command) set(arg string, rest []string, given map[string]bool) ([]string, error) {
	name, value, inline := strings.Cut(arg, "=")
	i := slices.IndexFunc(c.Flags, func(f Flag) bool { return f.Name == name })
	if i < 0 {
		var names []string
		for _, f := range c.Flags {
			names = append(names, f.Name)
		}
		return nil, fmt.Errorf("unknown flag %s%s; see \"supervisor %s --help\"", name, text.Suggest(name, names), c.Name)
	}
	flag := c.Flags[i]
	if flag.Switch != nil {
		if inline {
			return nil, fmt.Errorf("%s takes no value; leave it out to switch it off", name)
		}
		*flag.Switch = true
		return rest, nil
	}
	if !inline && len(rest) > 0 && !strings.HasPrefix(rest[0], "--") {
		value, rest = rest[0], rest[1:]
	}
	switch {
	case value == "":
		return nil, fmt.Errorf("%s needs a value: %s %s", name, name, flag.Placeholder)
	case flag.List != nil:
		*flag.List = append(*flag.List, value)
	case given[name]:
		return nil, fmt.Errorf("%s is given twice; keep one", name)
	default:
		*flag.Value, given[name] = value, true
	}
	return rest, nil
}

func (c Command) help() string {
	var out strings.Builder
	fmt.Fprintf(&out, "Usage: supervisor %s %s\n\n", c.Name, c.Usage)
	for _, f := range c.Flags {
		fmt.Fprintf(&out, "  %-24s  %s\n", f.Name+" "+f.Placeholder, f.Help)
	}
	return out.String()
}
