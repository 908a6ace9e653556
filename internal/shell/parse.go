package shell

import (
	"errors"
	"runtime"
	"strings"
	"sync"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// maxParsed is the longest argument that Linux gives a program.
	maxParsed = 128 << 10
	// maxFrames bounds the parser's stack. It allows some hundred levels of nesting.
	maxFrames = 2000
)

var errTooDeep = errors.New("nested too deeply")

var parsers = sync.Pool{New: func() any { return syntax.NewParser(syntax.Variant(syntax.LangBash)) }}

// Parse reads any text, in time and memory that are linear in its length.
func Parse(text string) Script {
	clean := withoutControls(text)
	script, ok := parse(endComments(clean))
	switch {
	case !ok:
		return Script{Commands: guess(clean), Opaque: "syntax that could not be parsed", Guessed: true}
	case script.Opaque != "":
	case clean != text:
		script.Opaque = "a control character or invalid UTF-8"
	case strings.Contains(text, "\\\n") || strings.HasSuffix(text, `\`):
		script.Opaque = "a backslash at the end of a line"
	}
	return script
}

// Split returns the words of a rule, which may be quoted as in a command. It returns
// nothing for text that is not a single simple command.
func Split(rule string) []string {
	if !strings.ContainsAny(rule, `'"\`) {
		return strings.Fields(rule)
	}
	script := Parse(rule)
	if script.Opaque != "" || len(script.Commands) != 1 {
		return nil
	}
	var words []string
	for _, word := range script.Commands[0].Words {
		words = append(words, word.Text)
	}
	return words
}

func parse(text string) (script Script, ok bool) {
	if len(text) > maxParsed {
		return Script{}, false
	}
	// A fault in the library must not end the supervisor, and with it every jail.
	defer func() {
		if recover() != nil {
			ok = false
		}
	}()
	parser := parsers.Get().(*syntax.Parser)
	file, err := parser.Parse(&source{text: text}, "")
	parsers.Put(parser)
	if err != nil {
		return Script{}, false
	}
	var w walker
	for _, stmt := range file.Stmts {
		w.statement(stmt, true)
	}
	return w.script, !w.lost
}

// source feeds the parser, which recurses without a limit of its own. It reads a
// kilobyte at a time, so each read is a chance to measure its stack.
type source struct {
	text   string
	reader *strings.Reader
}

func (s *source) Read(buffer []byte) (int, error) {
	var frame [1]uintptr
	if s.reader == nil {
		s.reader = strings.NewReader(s.text)
	} else if s.reader.Len() > 0 && runtime.Callers(maxFrames, frame[:]) > 0 {
		return 0, errTooDeep
	}
	return s.reader.Read(buffer)
}

// withoutControls replaces each byte that the library and bash may read differently.
// To bash they are all part of a word, while the library takes a carriage return for
// a space, drops NUL, and refuses invalid UTF-8.
func withoutControls(text string) string {
	var clean []byte
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		if (r < ' ' && r != '\n' && r != '\t') || r == 0x7f || (r == utf8.RuneError && size == 1) {
			if clean == nil {
				clean = []byte(text)
			}
			clean[i] = '_'
		}
		i += size
	}
	if clean == nil {
		return text
	}
	return string(clean)
}
