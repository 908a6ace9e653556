package permit

import (
	"errors"
	"strconv"
	"strings"

	"supervisor/internal/policy"
	"supervisor/internal/shell"
)

// programs is the [commands] table. policies/groups/commands.toml gives the syntax of its entries.
type programs struct {
	// readers are the programs that a preset's commands.read_only names with no further word. The denylist
	// doubts what follows one, so a file that may only tighten must not add any.
	readers, builtins map[string]bool
	wrappers          map[string]wrapper
	// shells has the letter of the option that text follows, or nothing if the arguments are the text.
	shells map[string]string
	// grantWords is 0 where only the exact text is granted.
	grantWords prefixes[int]
	synonyms   synonyms
}

// wrapper says where a program's arguments hold a command.
type wrapper struct {
	// direct says that one follows its options and that many operands.
	direct   bool
	operands int
	// One follows each marker, and none follows an inert first argument.
	markers, inert []string
}

func newPrograms(pol *policy.Policy) (programs, error) {
	p := programs{readers: map[string]bool{}, builtins: map[string]bool{}, wrappers: map[string]wrapper{}, shells: map[string]string{}}
	for _, entry := range pol.ReadOnlyCommands {
		if entry.Preset {
			p.readers[entry.Value] = true
		}
	}
	for _, entry := range pol.Builtins {
		p.builtins[entry.Value] = true
	}
	for _, list := range []struct {
		key     string
		entries policy.List
		add     func(words []string) error
	}{
		{"commands.wrappers", pol.Wrappers, p.addWrapper},
		{"commands.shells", pol.Shells, p.addShell},
		{"commands.synonyms", pol.Synonyms, p.synonyms.add},
		{"commands.grant_words", pol.GrantWords, p.addGrantWords},
	} {
		for _, entry := range list.entries {
			if err := list.add(strings.Fields(entry.Value)); err != nil {
				return programs{}, badEntry(list.key, entry, err)
			}
		}
	}
	return p, nil
}

func (p *programs) addWrapper(words []string) error {
	if len(words) != 1 && len(words) != 2 {
		return errors.New(`expected "NAME", "NAME _", "NAME WORD" or "NAME !WORD"`)
	}
	w := p.wrappers[words[0]]
	switch {
	case len(words) == 1:
		w.direct = true
	case words[1] == "_":
		w.direct, w.operands = true, 1
	case words[1][0] == '!':
		w.inert = append(w.inert, words[1][1:])
	default:
		w.markers = append(w.markers, words[1])
	}
	p.wrappers[words[0]] = w
	return nil
}

func (p *programs) addShell(words []string) error {
	letter := ""
	if len(words) == 2 && len(words[1]) == 2 && words[1][0] == '-' {
		letter = words[1][1:]
	} else if len(words) != 1 {
		return errors.New(`expected "NAME" or "NAME -X"`)
	}
	if known, ok := p.shells[words[0]]; ok && known != letter {
		return errors.New("another entry gives that program a different option; remove one")
	}
	p.shells[words[0]] = letter
	return nil
}

// addGrantWords keeps the narrower of two entries for the same words.
func (p *programs) addGrantWords(words []string) error {
	fault := errors.New(`expected "WORDS N" with N at least the number of words, or "WORDS exact"`)
	if len(words) < 2 {
		return fault
	}
	last, words := words[len(words)-1], words[:len(words)-1]
	count, err := strconv.Atoi(last)
	if last != "exact" && (err != nil || count < len(words)) {
		return fault
	}
	node := &p.grantWords
	for i := 0; i < len(words) && node != nil; i++ {
		node = node.next[words[i]]
	}
	if node == nil || node.value == nil || count == 0 || (*node.value != 0 && count > *node.value) {
		p.grantWords.set(words, count)
	}
	return nil
}

// wordsToGrant returns how many of a command's words a grant names, or 0 for its exact text.
func (p *programs) wordsToGrant(words []shell.Word) int {
	// The table is for the program, wherever it is installed.
	head := append([]shell.Word{{Text: baseName(words[0].Text)}}, words[1:min(len(words), 8)]...)
	count := 1
	for match := range p.grantWords.matches(head) {
		count = *match
	}
	return count
}

func baseName(program string) string { return program[strings.LastIndexByte(program, '/')+1:] }
