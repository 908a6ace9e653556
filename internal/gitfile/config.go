package gitfile

import (
	"bytes"
	"strconv"
	"strings"

	"supervisor/internal/bom"
)

// Span is the byte range [Start, End) of a file.
type Span struct{ Start, End int }

// Header is a section header. Section is in lower case, and so is a subsection
// written in the old form [a.b].
type Header struct {
	Section, Subsection string
	HasSubsection       bool
	Span                Span // from [ to ]
}

// Entry is one variable of a config. Section and Name are in lower case.
type Entry struct {
	Section, Subsection, Name string

	// Value is decoded. It keeps an unquoted tab between words, which some
	// versions of git turn into a space.
	Value string

	HasSubsection bool
	HasValue      bool // false for a key without "=", which git reads as true
	Line          int  // of the name, from 1
	Span          Span // name and value, without trailing blanks, comment or line ending

	// spacedValue is Value as the versions that turn tabs into spaces read it.
	spacedValue string
}

// Key returns the entry's key as `git config --list` prints it.
func (e Entry) Key() string {
	if e.HasSubsection {
		return e.Section + "." + e.Subsection + "." + e.Name
	}
	return e.Section + "." + e.Name
}

// Config is the layout of a config file, each list in file order. Outside the
// spans the file holds only a byte order mark, blanks and line endings.
type Config struct {
	Headers  []Header
	Entries  []Entry
	Comments []Span // from # or ; to the line ending
}

// SyntaxError reports a config that git refuses or might read differently. It
// never quotes the file, which may hold a token.
type SyntaxError struct {
	Line   int
	Reason string
}

// Error returns the line and the reason.
func (e *SyntaxError) Error() string {
	return "line " + strconv.Itoa(e.Line) + ": " + e.Reason
}

// ParseConfig returns the entries of a git config, without following includes.
//
// Invariant: git reads every accepted file as the same entries. Otherwise a
// jail could show us a harmless key and git a command. Checked by
// TestParseAgreesWithGit.
func ParseConfig(data []byte) ([]Entry, error) {
	config, err := ScanConfig(data)
	return config.Entries, err
}

// ScanConfig is ParseConfig for callers that rewrite the file.
func ScanConfig(data []byte) (Config, error) {
	s := scanner{data: data, line: 1, keyBudget: keyBudgetBase + keyBudgetPerByte*len(data)}
	if bytes.HasPrefix(data, []byte(bom.Mark)) {
		s.pos = len(bom.Mark)
	}
	if err := checkBytes(data); err != nil {
		return Config{}, err
	}
	for s.pos < len(data) {
		var problem string
		switch c := s.peek(); {
		case c == '\n' || isBlank(c):
			s.next()
		case c == '#' || c == ';':
			s.comment()
		case c == '[':
			problem = s.header()
		case isLetter(c):
			problem = s.entry()
		default:
			problem = "expected a section, a key or a comment"
		}
		if problem != "" {
			return Config{}, &SyntaxError{Line: s.line, Reason: problem}
		}
	}
	return s.config, nil
}

// Every key repeats its header, so one long header over many short entries
// would make work on keys quadratic. The sum of their lengths is bounded.
const (
	keyBudgetBase    = 1 << 20
	keyBudgetPerByte = 16
)

// checkBytes refuses NUL, at which git cuts keys and values short, and a lone
// CR, which git counts as a blank in some places only.
func checkBytes(data []byte) error {
	line := 1
	for i, c := range data {
		switch {
		case c == '\n':
			line++
		case c == 0:
			return &SyntaxError{Line: line, Reason: "NUL byte"}
		case c == '\r' && (i+1 == len(data) || data[i+1] != '\n'):
			return &SyntaxError{Line: line, Reason: "carriage return without a line feed"}
		}
	}
	return nil
}

// scanner reads a file that passed checkBytes. A method that can fail returns
// the reason, or "" on success.
type scanner struct {
	data      []byte
	pos, line int
	keyBudget int
	config    Config
}

// peek returns the next byte. As in git, CRLF and the end of the file are '\n'.
func (s *scanner) peek() byte {
	if s.pos == len(s.data) || s.data[s.pos] == '\r' {
		return '\n'
	}
	return s.data[s.pos]
}

func (s *scanner) next() byte {
	c := s.peek()
	if s.pos == len(s.data) {
		return c
	}
	if s.data[s.pos] == '\r' {
		s.pos++
	}
	s.pos++
	if c == '\n' {
		s.line++
	}
	return c
}

// accept consumes c if it comes next.
func (s *scanner) accept(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.next()
	return true
}

// take consumes the longest run of bytes that satisfy ok, which refuses '\n'.
func (s *scanner) take(ok func(byte) bool) []byte {
	start := s.pos
	for ok(s.peek()) {
		s.pos++
	}
	return s.data[start:s.pos]
}

func (s *scanner) comment() {
	start := s.pos
	s.take(func(c byte) bool { return c != '\n' })
	s.config.Comments = append(s.config.Comments, Span{start, s.pos})
}

func (s *scanner) header() string {
	h := Header{Span: Span{Start: s.pos}}
	s.next()
	name := strings.ToLower(string(s.take(func(c byte) bool { return isKeyByte(c) || c == '.' })))
	if len(s.take(isBlank)) > 0 {
		quoted, ok := s.subsection()
		if !ok {
			return "bad subsection name"
		}
		name += "." + quoted
	}
	// Git keeps only the joined key, so [a.b "c"] is subsection "b.c" of a.
	h.Section, h.Subsection, h.HasSubsection = strings.Cut(name, ".")
	if h.Section == "" || !s.accept(']') {
		return "bad section header"
	}
	h.Span.End = s.pos
	s.config.Headers = append(s.config.Headers, h)
	return ""
}

func (s *scanner) subsection() (string, bool) {
	if !s.accept('"') {
		return "", false
	}
	var name []byte
	for !s.accept('"') {
		s.accept('\\')
		if s.peek() == '\n' {
			return "", false
		}
		name = append(name, s.next())
	}
	return string(name), true
}

func (s *scanner) entry() string {
	if len(s.config.Headers) == 0 {
		return "key before any section"
	}
	h := s.config.Headers[len(s.config.Headers)-1]
	if s.keyBudget -= len(h.Section) + len(h.Subsection); s.keyBudget < 0 {
		return "too many keys under a long section name"
	}
	e := Entry{Section: h.Section, Subsection: h.Subsection, HasSubsection: h.HasSubsection, Line: s.line}
	e.Span.Start = s.pos
	e.Name = strings.ToLower(string(s.take(isKeyByte)))
	e.Span.End = s.pos
	s.take(isBlank)
	if s.accept('=') {
		if problem := s.value(&e); problem != "" {
			return problem
		}
	} else if s.peek() != '\n' {
		return "expected = after the key"
	}
	s.config.Entries = append(s.config.Entries, e)
	return ""
}

// value decodes what follows "=", and stops before a comment or line ending.
func (s *scanner) value(e *Entry) string {
	var value []byte
	var looseTabs []int
	for quoted := false; ; {
		e.Span.End = s.pos
		var blanks []byte
		if !quoted {
			blanks = s.take(isBlank)
		}
		c := s.peek()
		if c == '\n' && quoted {
			return "unclosed quote"
		}
		if c == '\n' || !quoted && (c == '#' || c == ';') {
			break
		}
		if len(value) > 0 {
			for _, blank := range blanks {
				if blank == '\t' {
					looseTabs = append(looseTabs, len(value))
				}
				value = append(value, blank)
			}
		}
		switch s.next() {
		case '"':
			quoted = !quoted
		case '\\':
			if s.accept('\n') {
				continue
			}
			i := strings.IndexByte(`ntb\"`, s.next())
			if i < 0 {
				return "unknown escape"
			}
			value = append(value, "\n\t\b\\\""[i])
		default:
			value = append(value, c)
		}
	}
	e.HasValue, e.Value = true, string(value)
	e.spacedValue = e.Value
	if len(looseTabs) > 0 {
		for _, i := range looseTabs {
			value[i] = ' '
		}
		e.spacedValue = string(value)
	}
	return ""
}
