package permit

import (
	"errors"
	"math/bits"
	"slices"
	"strings"
	"unicode"

	"supervisor/internal/policy"
	"supervisor/internal/shell"
)

// denylist holds its rules by the base name of their program, then by one argument that each needs.
type denylist map[string]map[string][]*denyRule

// denyRule is an entry taken apart, so that the order and grouping of options do not matter.
type denyRule struct {
	entry policy.Entry
	// args are all its words after the program.
	args     []string
	letters  letters
	long     []string
	operands []string
}

// letters is a set of short options.
type letters uint64

const (
	shortOptions = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	// maxCluster is the most letters of a rule that are taken for separate options and not for a word.
	maxCluster = 3
)

// folded takes each upper-case letter for its lower-case one.
func (l letters) folded() letters {
	const alphabet = 26
	const upper letters = (1<<alphabet - 1) << alphabet
	return l&^upper | l&upper>>alphabet
}

// initial reads a long option of one word as its first letter, "--force" as "-f". One of
// several words ("--dry-run") too seldom means that letter.
func initial(word string) letters {
	name, long := strings.CutPrefix(indexKey(word), "--")
	if !long || name == "" || strings.Contains(name, "-") {
		return 0
	}
	set, _, _ := cluster("-" + name[:1])
	return set
}

// cluster reads "-rf", up to the first character that is no option. It reports whether
// that was the whole word, and whether a letter comes back after another, as in "-init".
func cluster(word string) (set letters, whole, wordLike bool) {
	if !isOption(word) {
		return 0, false, false
	}
	for i := 1; i < len(word); i++ {
		bit := strings.IndexByte(shortOptions, word[i])
		if bit < 0 {
			return set, false, wordLike
		}
		wordLike = wordLike || (set&(1<<bit) != 0 && word[i] != word[i-1])
		set |= 1 << bit
	}
	return set, true, wordLike
}

func isOption(word string) bool { return len(word) > 1 && word[0] == '-' }

// indexKey is an argument without the value of an option.
func indexKey(arg string) string {
	if isOption(arg) {
		arg, _, _ = strings.Cut(arg, "=")
	}
	return arg
}

func (l denylist) add(entry policy.Entry, known synonyms) error {
	words := shell.Split(entry.Value)
	if len(words) == 0 {
		if strings.TrimSpace(entry.Value) == "" {
			return nil
		}
		return errors.New("it is not the start of one simple command, so it never matches; check its quotes")
	}
	spellings, err := known.spellings(words)
	for _, words := range spellings {
		l.addSpelling(entry, words)
	}
	return err
}

func (l denylist) addSpelling(entry policy.Entry, words []string) {
	rule := &denyRule{entry: entry, args: words[1:]}
	for _, arg := range rule.args {
		if set, whole, _ := cluster(arg); whole {
			rule.letters |= set
		} else if isOption(arg) {
			rule.long = append(rule.long, arg)
		} else {
			rule.operands = append(rule.operands, arg)
		}
	}
	program, key := baseName(words[0]), ""
	if needed := slices.Concat(rule.long, rule.operands); len(needed) > 0 {
		key = indexKey(needed[len(needed)-1])
	}
	if l[program] == nil {
		l[program] = map[string][]*denyRule{}
	}
	l[program][key] = append(l[program][key], rule)
}

// match returns a rule that an invocation breaks, or nil.
func (l denylist) match(run invocation) *denyRule {
	byKey := l[baseName(run.words[0].Text)]
	if byKey == nil {
		return nil
	}
	args, tried := run.words[1:], map[string]bool{}
	for i := -1; i < len(args); i++ {
		key := ""
		if i >= 0 {
			key = indexKey(args[i].Text)
		}
		rules := byKey[key]
		if len(rules) == 0 || tried[key] {
			continue
		}
		tried[key] = true
		for _, rule := range rules {
			if run.doubtful && len(rule.args) == 0 {
				continue
			}
			if startsWith(args, rule.args) || (rule.hasOperands(args) && rule.hasOptions(args[:run.own])) {
				return rule
			}
		}
	}
	return nil
}

func (r *denyRule) hasOptions(args []shell.Word) bool {
	if end := slices.IndexFunc(args, func(arg shell.Word) bool { return arg.Text == "--" }); end >= 0 {
		args = args[:end+1]
	}
	var found, initials letters
	count := bits.OnesCount64(uint64(r.letters))
	for _, arg := range args {
		// One letter is in too many words ("-i" in "-init"), and a rule with
		// many is a word itself ("-delete"), which other words must not spell.
		set, _, wordLike := cluster(arg.Text)
		if (count > 1 || !wordLike) && (count <= maxCluster || set&^r.letters == 0) {
			found |= set
		}
		initials |= initial(arg.Text)
	}
	for _, long := range r.long {
		if !slices.ContainsFunc(args, func(arg shell.Word) bool { return arg.Text == long || indexKey(arg.Text) == long }) {
			return false
		}
	}
	// "-Rf" and "--recursive --force" mean "-rf". One letter alone would meet too much by chance: "-d" is not "-D".
	if wanted := r.letters.folded(); bits.OnesCount64(uint64(wanted)) == count && count > 1 && count <= maxCluster {
		return (found|initials).folded()&wanted == wanted
	}
	return found&r.letters == r.letters
}

// hasOperands looks for the rule's operands in order. One that directly follows the
// program is a subcommand: only options and what may be their values can come before
// it, so that "git push" catches `git -C x push` but not `git stash push`.
func (r *denyRule) hasOperands(args []shell.Word) bool {
	wanted := r.operands
	subcommand := len(wanted) > 0 && r.args[0] == wanted[0]
	for i := 0; i < len(args) && len(wanted) > 0; i++ {
		switch arg := args[i]; {
		case arg.Text == wanted[0]:
			wanted, subcommand = wanted[1:], false
		case subcommand && !isOption(arg.Text) && !strings.HasPrefix(arg.Text, "+") && !arg.Dynamic && !mayBeValue(args, i):
			return false
		}
	}
	return len(wanted) == 0
}

// mayBeValue reports whether an argument follows an option that could take it. A short
// one that ends in a digit or a sign has its value already ("-n1", "-I{}") or takes none ("-0").
func mayBeValue(args []shell.Word, i int) bool {
	if i == 0 || !isOption(args[i-1].Text) || strings.Contains(args[i-1].Text, "=") {
		return false
	}
	option := args[i-1].Text
	if strings.HasPrefix(option, "--") {
		return option != "--"
	}
	last := option[len(option)-1:]
	return last == shell.Unknown || unicode.IsLetter(rune(last[0]))
}
