// Package helptext makes completions and the manual page of the commands' --help. Several
// programs share the commands, and their help is the one place that lists every word.
package helptext

import (
	"slices"
	"strings"
)

// Source returns the help of a command, or with no words of the program.
type Source func(words ...string) string

// Page is one help text.
type Page struct {
	Usage           string
	Commands, Flags []Row
}

// Row is a command or a flag.
type Row struct{ Name, Operands, Help string }

// Parse reads a help text. A row is indented by two spaces, and two more end its first column.
func Parse(help string) (p Page) {
	for line := range strings.Lines(help) {
		line = strings.TrimRight(line, "\n")
		if usage, ok := strings.CutPrefix(line, "Usage: "); ok {
			p.Usage = usage
		}
		row, isIndented := strings.CutPrefix(line, "  ")
		term, meaning, hasTwoColumns := strings.Cut(row, "  ")
		name, operands, _ := strings.Cut(term, " ")
		switch r := (Row{name, operands, strings.TrimSpace(meaning)}); {
		case !isIndented || !hasTwoColumns || name == "":
		case strings.HasPrefix(name, "--"):
			p.Flags = append(p.Flags, r)
		default:
			p.Commands = append(p.Commands, r)
		}
	}
	return p
}

// choices returns the literal words that the usage line offers, as in "[read PATH | write PATH]".
func (p Page) choices(depth int) (words []string) {
	fields := strings.FieldsFunc(p.Usage, func(r rune) bool { return strings.ContainsRune(" |[]", r) })
	for _, word := range fields[min(depth+1, len(fields)):] {
		if word != "flags" && !strings.ContainsFunc(word, func(r rune) bool { return r < 'a' || r > 'z' }) {
			words = append(words, word)
		}
	}
	return words
}

func find(rows []Row, name string) *Row {
	if i := slices.IndexFunc(rows, func(r Row) bool { return r.Name == name }); i >= 0 {
		return &rows[i]
	}
	return nil
}

// Complete returns what the last of the words can become. With none, the shell offers files.
func Complete(words []string, source Source) (candidates []string) {
	before, last := words[:len(words)-1], words[len(words)-1]
	page, depth := Parse(source()), 0
	for ; depth < len(before) && find(page.Commands, before[depth]) != nil; depth++ {
		page = Parse(source(before[:depth+1]...))
	}
	hasOperand := false
	for i := depth; i < len(before); i++ {
		if flag := find(page.Flags, before[i]); flag != nil && flag.Operands != "" {
			if i++; i == len(before) {
				return nil
			}
		} else if before[i] == "--" {
			return nil
		} else if flag == nil {
			hasOperand = true
		}
	}
	rows := page.Commands
	switch {
	case strings.HasPrefix(last, "-"):
		rows, candidates = page.Flags, []string{"--help"}
	case hasOperand:
		return nil
	default:
		candidates = page.choices(depth)
	}
	for _, r := range rows {
		candidates = append(candidates, r.Name)
	}
	candidates = slices.DeleteFunc(candidates, func(c string) bool { return !strings.HasPrefix(c, last) })
	slices.Sort(candidates)
	return slices.Compact(candidates)
}
