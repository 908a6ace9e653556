package permit

import (
	"slices"
	"strings"

	"supervisor/internal/shell"
)

// wrapped returns each command that a program's arguments may hold.
func (p *programs) wrapped(name string, args []shell.Word) (runs []invocation) {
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
		if operands > 0 && !mayBeValue(args, i) {
			// After "-v 5" the operand may be behind us, so this word still counts.
			if operands--; i == 0 || !mayBeValue(args, i-1) {
				continue
			}
			runs = append(runs, invocation{words: args[i:], doubtful: doubtful})
			doubtful = doubtful || p.readers[baseName(arg.Text)]
			continue
		}
		runs = append(runs, invocation{words: args[i:], doubtful: doubtful})
		if !mayBeValue(args, i) && baseName(arg.Text) != shell.Unknown {
			break
		}
		doubtful = doubtful || p.readers[baseName(arg.Text)]
	}
	return runs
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
