package permit

import (
	"slices"
	"strings"

	"supervisor/internal/shell"
)

// wrapped returns each command that a program's arguments may hold.
func (p *programs) wrapped(name string, args []shell.Word) (runs []invocation) {
	// A variable in the program's place may be empty or name a wrapper, as in `$SUDO rm -rf d`.
	if name == shell.Unknown && len(args) > 0 {
		return []invocation{{words: args, doubtful: true}}
	}
	w, ok := p.wrappers[name]
	if !ok || len(args) == 0 || slices.Contains(w.inert, args[0].Text) {
		return nil
	}
	if w.direct {
		runs = p.afterOptions(runs, args, w.operands)
	}
	for i := 0; i < len(args) && len(w.markers) > 0; i++ {
		if !slices.Contains(w.markers, args[i].Text) {
			continue
		}
		rest := args[i+1:]
		if end := slices.IndexFunc(rest, func(arg shell.Word) bool { return arg.Text == ";" || arg.Text == "+" }); end >= 0 {
			rest = rest[:end]
		}
		runs = p.afterOptions(runs, rest, 0)
		i += len(rest)
	}
	return runs
}

// afterOptions finds a command without knowing which options take a value. A word after
// an option may be either, so it counts and the search goes on. Any other word ends it.
func (p *programs) afterOptions(runs []invocation, args []shell.Word, operands int) []invocation {
	doubtful := false
	for i, arg := range args {
		if name, _, assigns := strings.Cut(arg.Text, "="); strings.HasPrefix(arg.Text, "-") || (assigns && !strings.ContainsAny(name, " /")) {
			continue
		}
		// No program's name starts like a duration, a priority or a placeholder.
		if arg.Text == "" || strings.ContainsAny(arg.Text[:1], "0123456789{") {
			if !mayBeValue(args, i) {
				operands = 0
			}
			continue
		}
		last := !mayBeValue(args, i) && baseName(arg.Text) != shell.Unknown
		if operands > 0 && !mayBeValue(args, i) {
			// In `flock -n FILE cmd` the operand passed for a value, so this word may be the command.
			if operands, last = 0, false; i == 0 || !mayBeValue(args, i-1) {
				continue
			}
		}
		if runs = append(runs, invocation{words: args[i:], doubtful: doubtful}); last {
			break
		}
		doubtful = doubtful || p.readers[baseName(arg.Text)]
	}
	return runs
}

// ownArguments counts those before a shell's script or a wrapper's command, whose options are not the program's.
func (p *programs) ownArguments(name string, args []shell.Word, wrapped []invocation) int {
	own := len(args)
	if _, isShell := p.shells[name]; isShell {
		if first := slices.IndexFunc(args, func(arg shell.Word) bool { return !isOption(arg.Text) }); first >= 0 {
			own = first
		}
	} else if p.wrappers[name].direct {
		for i := 0; i < len(wrapped) && !wrapped[i].doubtful; i++ {
			own = len(args) - len(wrapped[i].words)
		}
	}
	return own
}

// shellTexts returns what a shell may run: the word after its option, or its input if it is given no script.
func shellTexts(letter string, args []shell.Word, input string) (texts []string) {
	if letter == "" {
		if len(args) > 0 && args[0].Text == "--" {
			args = args[1:]
		}
		return []string{joinWords(args)}
	}
	option := slices.IndexFunc(args, func(arg shell.Word) bool {
		_, whole, _ := cluster(arg.Text)
		return whole && strings.Contains(arg.Text, letter)
	})
	if option < 0 {
		if input == "" || (len(args) > 0 && !strings.HasPrefix(args[0].Text, "-")) {
			return nil
		}
		return []string{input}
	}
	args = args[option+1:]
	for i, arg := range args {
		if isOption(arg.Text) {
			continue
		}
		if texts = append(texts, arg.Text); !mayBeValue(args, i) {
			break
		}
	}
	return texts
}
