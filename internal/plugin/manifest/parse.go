package manifest

import (
	"fmt"
	"strings"
)

// Problem is one broken rule. Its message ends with the remedy.
type Problem struct {
	// Path is a JSON path, such as $.tools[0].target.
	Path    string `json:"path"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

func (p Problem) String() string {
	if p.Line == 0 {
		return FileName + ": " + p.Path + ": " + p.Message
	}
	return fmt.Sprintf("%s:%d: %s: %s", FileName, p.Line, p.Path, p.Message)
}

// Problems are the error of Parse.
type Problems []Problem

const maxProblems = 20

func (p Problems) Error() string {
	var lines []string
	for _, problem := range p {
		lines = append(lines, problem.String())
	}
	return strings.Join(lines, "\n")
}

func (p *Problems) isFull() bool { return len(*p) == maxProblems }

func (p *Problems) add(n *node, format string, args ...any) {
	if !p.isFull() {
		*p = append(*p, Problem{n.path, n.line, fmt.Sprintf(format, args...)})
	}
}

// Context holds the rules that come from outside the file. Its zero value adds none.
type Context struct {
	// Folder is the name that the id must equal.
	Folder string
	// CheckVariable refuses the names that a jail keeps for itself.
	CheckVariable func(name string) error
	// CheckCommand refuses a server's command that the package cannot start.
	CheckCommand func(command string) error
}

// TooLarge is the error for a file above MaxBytes, which a caller need not read.
func TooLarge() error {
	return Problems{{Path: "$", Message: "the manifest has more than 64 KiB; shorten it, or split the plugin"}}
}

// Parse returns a valid manifest, or Problems.
func Parse(data []byte, context Context) (*Manifest, error) {
	root, err := readShaped(data)
	if err != nil {
		return nil, err
	}
	b := builder{Context: context}
	if b.build(root); b.Problems != nil {
		return nil, b.Problems
	}
	return &b.m, nil
}

// readShaped applies the rules that the published schema has too.
func readShaped(data []byte) (*node, error) {
	if len(data) > MaxBytes {
		return nil, TooLarge()
	}
	root, problem := readTree(data)
	if problem != nil {
		return nil, Problems{*problem}
	}
	var problems Problems
	if problems.check(root, format()); problems != nil {
		return nil, problems
	}
	return root, nil
}
