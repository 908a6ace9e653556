package permit

import (
	"errors"
	"fmt"
	"slices"
)

// maxSpellings bounds the rules that one entry of a denylist becomes.
const maxSpellings = 256

// synonyms is commands.synonyms.
type synonyms []synonym

// A synonym is the spellings of one option, for a program and its subcommands.
type synonym struct{ command, options []string }

func (s *synonyms) add(words []string) error {
	first := slices.IndexFunc(words, isOption)
	if first < 1 || len(words)-first < 2 || slices.ContainsFunc(words[first:], isOperand) {
		return errors.New(`expected "WORDS OPTION OPTION...", as in "git push --force -f"`)
	}
	*s = append(*s, synonym{words[:first], words[first:]})
	return nil
}

func isOperand(word string) bool { return !isOption(word) }

// spellings returns an entry's words as they are, and with every choice among the synonyms of its options.
func (s synonyms) spellings(words []string) ([][]string, error) {
	command := append([]string{baseName(words[0])}, slices.DeleteFunc(slices.Clone(words[1:]), isOption)...)
	all := [][]string{words}
	for i := 1; i < len(words) && words[i] != "--"; i++ {
		before := all
		for _, other := range s.others(command, words[i]) {
			for _, spelling := range before {
				all = append(all, slices.Concat(spelling[:i], []string{other}, spelling[i+1:]))
			}
			if len(all) > maxSpellings {
				return nil, fmt.Errorf("commands.synonyms gives it more than %d spellings; name fewer options", maxSpellings)
			}
		}
	}
	return all, nil
}

// others returns the further spellings of an option of a command.
func (s synonyms) others(command []string, option string) (others []string) {
	for _, known := range s {
		if slices.Contains(known.options, option) && slices.Equal(known.command, command[:min(len(command), len(known.command))]) {
			others = append(others, known.options...)
		}
	}
	slices.Sort(others)
	return slices.DeleteFunc(slices.Compact(others), func(other string) bool { return other == option })
}
