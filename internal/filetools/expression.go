package filetools

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxPatternBytes = 8192
	maxInstructions = 20_000
	// maxUnwatchedSteps bounds the work of a match that cannot be cancelled.
	maxUnwatchedSteps = 1 << 22
)

// expression is a compiled grep pattern. It is matched against one line at a
// time, without the line's ending.
type expression struct {
	re      *regexp.Regexp
	needles []needle
	// maxQuickLine is the longest line to match in one uninterruptible call.
	maxQuickLine int
}

func compileExpression(args GrepArgs) (*expression, error) {
	pattern := args.Pattern
	switch {
	case pattern == "":
		return nil, errors.New("the pattern is empty; give a regular expression, or list files with glob")
	case len(pattern) > maxPatternBytes:
		return nil, fmt.Errorf("the pattern is longer than %d bytes; search for a part of it", maxPatternBytes)
	case args.Literal:
		pattern = regexp.QuoteMeta(pattern)
	}
	ignoreCase := !hasUpperCase(pattern)
	if args.IgnoreCase != nil {
		ignoreCase = *args.IgnoreCase
	}
	flags, prefix := syntax.Perl, ""
	if ignoreCase {
		flags, prefix = flags|syntax.FoldCase, "(?i)"
	}
	tree, err := syntax.Parse(pattern, flags)
	if err != nil {
		return nil, badPattern(err)
	}
	size := programSize(tree)
	switch {
	case size > maxInstructions:
		return nil, errors.New("the pattern is too complex; use smaller repeat counts")
	case needsNewline(tree):
		return nil, errors.New("the pattern contains a newline, but lines are searched one by one; search for one line and set context")
	}
	re, err := regexp.Compile(prefix + pattern)
	if err != nil {
		return nil, badPattern(err)
	}
	return &expression{re: re, needles: prefilterFor(tree).needles, maxQuickLine: maxUnwatchedSteps / size}, nil
}

func badPattern(err error) error {
	return fmt.Errorf("%w; the syntax is RE2, without look-around or back-references, so escape special characters or set literal", err)
}

// hasUpperCase reports whether pattern spells out a capital letter. Those in
// escapes such as \W and \p{Lu}, in flags and in group names do not count.
func hasUpperCase(pattern string) bool {
	for pattern != "" {
		r, size := utf8.DecodeRuneInString(pattern)
		switch rest := pattern[size:]; {
		case unicode.IsUpper(r):
			return true
		case r == '\\' && len(rest) > 1 && strings.IndexByte("pPx", rest[0]) >= 0:
			size = len(`\pL`)
			if rest[1] == '{' {
				size = 2 + strings.IndexByte(rest, '}')
			} else if rest[0] == 'x' {
				size = len(`\xFF`)
			}
		case r == '\\':
			size++
		case r == '(' && strings.HasPrefix(rest, "?"):
			size += 1 + strings.IndexAny(rest, ":)>")
		}
		pattern = pattern[min(size, len(pattern)):]
	}
	return false
}

// programSize estimates the instructions of re without compiling it. The
// parser has bounded nested repeats, so the sum cannot overflow.
func programSize(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = max(1, len(re.Rune))
	}
	for _, sub := range re.Sub {
		size += programSize(sub) * max(1, re.Min, re.Max)
	}
	return size
}

func needsNewline(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpLiteral:
		return slices.Contains(re.Rune, '\n')
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		return slices.ContainsFunc(re.Sub, needsNewline)
	}
	return false
}

// runeReader streams a range of a file to the regexp package, so that a line
// of any length is matched exactly, in fixed memory, and can be cancelled.
type runeReader struct {
	src      *source
	pos, end int64
}

// ReadRune implements [io.RuneReader].
func (r *runeReader) ReadRune() (c rune, size int, err error) {
	data := r.src.slice(r.pos, int(min(utf8.UTFMax, r.end-r.pos)))
	if len(data) == 0 || r.src.ctx.Err() != nil {
		return 0, 0, io.EOF
	}
	c, size = utf8.DecodeRune(data)
	r.pos += int64(size)
	return c, size, nil
}
