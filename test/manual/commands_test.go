package manual_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"supervisor/internal/helptext"
)

var (
	quoted      = regexp.MustCompile(`'[^'\n]*'|"[^"\n]*"`)
	commandLine = regexp.MustCompile(`(?m)(?:^|^\$ |[|;&(] *|\bsudo |\w=\S* )supervisor ([^|;&#<>()\n]*)`)
	// literal tells a word to type from one such as DIR.
	literal = regexp.MustCompile(`^[a-z][a-z-]*$`)
	// formatTag is the first line of a stored file, such as "supervisor changes 1".
	formatTag = regexp.MustCompile(`^supervisor [a-z ]+ v?1$`)
)

// help knows the program's commands and flags, and asks for each page once.
type help struct {
	ask   func(command string) string
	pages map[string]helptext.Page
}

func (h help) page(command string) helptext.Page {
	if _, known := h.pages[command]; !known {
		h.pages[command] = helptext.Parse(h.ask(command))
	}
	return h.pages[command]
}

// unknown returns what some code asks of the supervisor, and its help does not list.
func (h help) unknown(code string) (problems []string) {
	if formatTag.MatchString(code) {
		return nil
	}
	for _, line := range commandLine.FindAllStringSubmatch(quoted.ReplaceAllString(code, "TEXT"), -1) {
		words, command := strings.FieldsFunc(line[1], func(r rune) bool { return strings.ContainsRune(" []", r) }), "supervisor"
		for i := 0; i < len(words) && words[i] != "--"; i++ {
			word, _, hasValue := strings.Cut(words[i], "=")
			page := h.page(command)
			named := func(r helptext.Row) bool { return r.Name == word }
			switch flag := slices.IndexFunc(page.Flags, named); {
			case flag >= 0 && page.Flags[flag].Operands != "" && !hasValue:
				i++
			case flag >= 0 || word == "--help" || word == "flags":
			case slices.ContainsFunc(page.Commands, named):
				command += " " + word
			case strings.HasPrefix(word, "--") || len(page.Commands) > 0 && literal.MatchString(word):
				problems = append(problems, fmt.Sprintf("%q takes no %s", command, word))
			}
		}
	}
	return problems
}

func TestCommandsAndFlagsExist(t *testing.T) {
	t.Parallel()
	m := newShop(t)
	h := help{func(command string) string { return m.Must(command + " --help") }, map[string]helptext.Page{}}
	for _, p := range manual(t) {
		for _, code := range slices.Concat(p.blocks, p.spans) {
			for _, problem := range h.unknown(code.text) {
				t.Errorf("%s: %s", code.place, problem)
			}
		}
	}
	for code, want := range map[string]int{
		"supervisor run --add-dir lib -- make --absent": 0, "supervisor explain command 'ls --absent'": 0, "supervisor absent": 1,
		"$ true | supervisor secret absent": 1, "A=b supervisor run --absent -- ls": 1, "ls\nsupervisor secret list [--absent]": 1,
	} {
		if got := h.unknown(code); len(got) != want {
			t.Errorf("%q has the problems %q, want %d", code, got, want)
		}
	}
}
