package permit

import (
	"strings"

	"supervisor/internal/policy"
	"supervisor/internal/shell"
)

// The bounds on following wrappers and shells. They must not depend on the denylist,
// or one entry could use up the effort that would have found another.
const (
	maxNesting = 16
	// maxEffort counts the words of wrapped commands and the bytes of nested text.
	maxEffort = 256 << 10
)

// shellRules are the lists that tighten one of the two tools that run commands.
type shellRules struct {
	denied                denylist
	standalone, sensitive map[string]policy.Entry
}

func newShellRules(tables []policy.Tool, known synonyms) (shellRules, error) {
	rules := shellRules{denylist{}, map[string]policy.Entry{}, map[string]policy.Entry{}}
	for _, table := range tables {
		for _, entry := range table.Denylist {
			if err := rules.denied.add(entry, known); err != nil {
				return shellRules{}, badEntry("tools.bash.denylist", entry, err)
			}
		}
		for _, entry := range table.Standalone {
			rules.standalone[baseName(entry.Value)] = entry
		}
		for _, entry := range table.Sensitive {
			rules.sensitive[baseName(entry.Value)] = entry
		}
	}
	return rules, nil
}

// invocation is a program and its arguments, as written or as a wrapper may run them.
type invocation struct {
	words []shell.Word
	// own is how many arguments may be its own options, and not those of a script or a command that it runs.
	own int
	// doubtful says that these are more likely the arguments of a reader, as in
	// `xargs -0 grep vim`. A program's name alone then proves nothing.
	doubtful bool
}

// finding is what a survey learns of one simple command.
type finding struct {
	// launches says that it runs another command or shell text.
	launches bool
	// interprets says that it is on the standalone list, and so runs what it is fed.
	interprets bool
	// moved says that a `cd` comes before it.
	moved     bool
	sensitive *policy.Entry
}

// survey looks at all that a text would run, through wrappers and shells.
type survey struct {
	programs *programs
	rules    shellRules
	effort   int

	// refusal is set once a list denies something.
	refusal *Decision
	// cutShort says that a bound was reached.
	cutShort bool
	paths    paths
}

// script returns a finding for each command.
func (s *survey) script(script shell.Script, depth int) []finding {
	findings := make([]finding, len(script.Commands))
	for i := range script.Commands {
		command := &script.Commands[i]
		findings[i].moved = s.paths.folder != "" || s.paths.lost
		s.paths.add(command)
		if len(command.Words) == 0 {
			continue
		}
		// Nested text may have its input from the command around it, and a guess knows no redirects.
		if len(command.Words) == 1 && !command.Redirected && depth == 0 && !script.Guessed {
			s.standalone(command, &findings[i])
		}
		if s.invoke(invocation{words: command.Words}, command.Input, depth, &findings[i]); s.refusal != nil {
			break
		}
	}
	return findings
}

// standalone refuses a program that would wait for a keyboard. One that is fed does not,
// but a shell would then run text that the denylist has not seen.
func (s *survey) standalone(command *shell.Command, found *finding) {
	program := command.Words[0].Text
	entry, isListed := s.rules.standalone[baseName(program)]
	_, isShell := s.programs.shells[baseName(program)]
	switch {
	case !isListed:
	case command.Fed && !isShell:
		found.interprets = true
	default:
		s.refusal = new(listed(quote(program)+" with no argument", "tools.bash.denylist_standalone", entry))
		s.refusal.Remedy = "give it a script or arguments, or " + s.refusal.Remedy
	}
}

func (s *survey) invoke(run invocation, input string, depth int, found *finding) {
	name, args := baseName(run.words[0].Text), run.words[1:]
	if entry, ok := s.rules.sensitive[name]; ok && !run.doubtful {
		found.sensitive = new(entry)
	}
	letter, isShell := s.programs.shells[name]
	wrapped := s.programs.wrapped(name, args)
	run.own = s.programs.ownArguments(name, args, wrapped)
	if rule := s.rules.denied.match(run); rule != nil && s.refusal == nil {
		s.refusal = new(listed(quote(show(run.words)), "tools.bash.denylist", rule.entry))
	}
	found.launches = found.launches || isShell || len(wrapped) > 0

	if isShell {
		for _, text := range shellTexts(letter, args, input) {
			s.nested(text, depth, found)
		}
	}
	for _, inner := range wrapped {
		// `env -S`, `watch` and `flock -c` take a command as one word.
		if text := inner.words[0].Text; strings.ContainsAny(text, " \t\n;|&") && !inner.doubtful {
			s.nested(text, depth, found)
		}
		if s.spend(len(inner.words), depth) {
			s.invoke(inner, input, depth+1, found)
		}
	}
}

func (s *survey) nested(text string, depth int, found *finding) {
	if !s.spend(len(text), depth) {
		return
	}
	script := shell.Parse(strings.ReplaceAll(text, shell.Unknown, "${_}"))
	folder := s.paths.folder
	s.paths.addGuessed(script, text)
	for _, inner := range s.script(script, depth+1) {
		if inner.sensitive != nil {
			found.sensitive = inner.sensitive
		}
	}
	// A `cd` in there lasts if this was `eval`, and not if it was a shell.
	s.paths.lost = s.paths.lost || s.paths.folder != folder
}

func (s *survey) spend(effort, depth int) bool {
	if depth >= maxNesting || s.effort+effort > maxEffort {
		s.cutShort = true
		return false
	}
	s.effort += effort + 1
	return s.refusal == nil
}

// show gives the start of a command as a program would get it.
func show(words []shell.Word) string {
	return strings.ReplaceAll(joinWords(words[:min(len(words), 64)]), shell.Unknown, "$...")
}

func joinWords(words []shell.Word) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = word.Text
	}
	return strings.Join(texts, " ")
}
