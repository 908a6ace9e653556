package main

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
)

type kind int

const (
	read kind = iota
	search
	edit
	shell
	git
	build
	kinds
)

func (k kind) String() string {
	return [...]string{"reads", "searches", "edits", "shell", "git", "builds"}[k]
}

// A call has a file, a pattern or a command, as its kind needs.
type call struct {
	kind kind
	text string
}

var (
	callsOfKind = [kinds]int{read: 80, search: 30, edit: 30, shell: 30, git: 20, build: 10}
	// edited are the packages that the session works on.
	edited = []string{"internal/dotenv", "internal/hostrule", "internal/refusals", "internal/tokenfile", "internal/audit"}

	patterns = []string{`func New[A-Z]`, `Invariant:`, `errors\.Join`, `unix\.Openat2`, `type \w+ interface`, `RuleSecret`, `MaxInt64`, `sync\.OnceValue\(`, `O_TMPFILE`, `Precondition`}
	commands = [kinds][]string{
		shell: {"ls -la internal", "wc -l internal/audit/*.go", "head -40 README.md", "find docs -name '*.md' | sort", "gofmt -l internal/hostrule", "tail -20 go.mod && pwd"},
		git: {"git status --short", "git diff", "git log --oneline -20", "git diff --stat", "git show --stat HEAD", "git blame -s README.md",
			"git branch -a", "git grep -c Landlock", "git add -u", "git commit -q --allow-empty -am step"},
		build: {"go build -o /dev/null ./cmd/supervisor", "go test ./internal/hostrule", "go vet ./internal/audit", "go test ./internal/refusals", "go build ./internal/cli"},
	}
)

func isEdited(file string) bool {
	return slices.Contains(edited, path.Dir(file)) && strings.HasSuffix(file, ".go") && !strings.HasSuffix(file, "_test.go")
}

// newSession returns the same calls, in the same order, for the same files.
func newSession(files []string) (calls []call) {
	random := rand.New(rand.NewPCG(1, 2))
	texts := commands
	texts[search] = patterns
	for _, file := range files {
		if strings.HasSuffix(file, ".go") || strings.HasSuffix(file, ".md") {
			texts[read] = append(texts[read], file)
		}
		if isEdited(file) {
			texts[edit] = append(texts[edit], file)
		}
	}
	for k, n := range callsOfKind {
		order := random.Perm(len(texts[k]))
		for i := range n {
			calls = append(calls, call{kind(k), texts[k][order[i%len(order)]]})
		}
	}
	random.Shuffle(len(calls), func(i, j int) { calls[i], calls[j] = calls[j], calls[i] })
	return calls
}

// mark is the line that an edit replaces, so that each build has something new to compile.
func mark(n int) string { return fmt.Sprintf("// edit number %d", n) }
