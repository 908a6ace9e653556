package filetools

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"
)

// maxListedMatches is how many places the error for an ambiguous edit names.
const maxListedMatches = 20

// EditArgs are the arguments of edit.
type EditArgs struct {
	FilePath   string `json:"file_path"`
	OldString  string `json:"old_string"`
	NewString  string `json:"new_string"`
	ReplaceAll bool   `json:"replace_all,omitempty"`
}

// EditResult describes a finished edit.
type EditResult struct {
	File string `json:"file"`
	// Target is the real path that was written.
	Target string `json:"-"`
	// LinesChanged counts, for each replacement, the lines from its first
	// difference to its last, on the longer side.
	LinesChanged int `json:"lines_changed"`
	Replacements int `json:"replacements"`
	// Warnings is never nil.
	Warnings []string `json:"warnings"`
}

// Edit replaces the only occurrence of a string in a file, or all of them,
// atomically. CRLF and LF match each other, new lines end like those around
// them, and every other byte of the file stays.
func (t *Tools) Edit(ctx context.Context, args EditArgs) (EditResult, error) {
	result, err := t.edit(ctx, args)
	if err != nil {
		return EditResult{}, failure("edit", args.FilePath, err)
	}
	return result, nil
}

func (t *Tools) edit(ctx context.Context, args EditArgs) (EditResult, error) {
	before, after := withEnding(args.OldString, lf), withEnding(args.NewString, lf)
	switch before {
	case "":
		return EditResult{}, errors.New("old_string is empty; give the text to replace, or create the file with write_file")
	case after:
		return EditResult{}, errors.New("old_string and new_string are the same, line endings aside; give the text as it should become")
	}
	result := EditResult{File: args.FilePath, Warnings: []string{}}
	err := t.change(ctx, args.FilePath, func(target string, store Store) error {
		result.Target = target
		f, err := open(t.fs, target, unix.O_NOFOLLOW)
		if err != nil {
			return err
		}
		defer f.close()
		defer t.admit(f.size)()
		result.Warnings = append(result.Warnings[:0], f.replacementWarnings()...)
		buf, err := f.load(MaxFileBytes)
		if err != nil {
			return err
		}
		defer buf.release()
		content := asString(buf.bytes)
		if err := checkText(content); err != nil {
			return err
		}

		found := findOccurrences(content, before)
		switch {
		case found.count == 0:
			return fmt.Errorf("old_string was not found. %s", nearMiss(ctx, withEnding(content, lf), before, after))
		case found.count > 1 && !args.ReplaceAll:
			return ambiguity(found)
		case !args.ReplaceAll && found.overlapsFirst():
			return fmt.Errorf("old_string occurs at line %d in places that overlap; add surrounding text to make it unique", lineAt(found.folded, found.first))
		}
		pieces, err := substitute(ctx, found, args.NewString)
		if err != nil {
			return err
		}
		if countNonASCII(after) > countNonASCII(before) && !utf8.ValidString(content) {
			result.Warnings = append(result.Warnings, mixedEncodings)
		}
		result.Replacements, result.LinesChanged = found.count, found.count*linesChanged(before, after)
		return replace(ctx, store, pieces...)
	})
	if strings.Contains(after, replacement) && !strings.Contains(before, replacement) {
		result.Warnings = append(result.Warnings, "new_string contains U+FFFD, which was written as it is and not as the bytes that it may stand for.")
	}
	return result, err
}

// substitute returns the new content in pieces. What precedes the first
// occurrence and follows the last is not copied.
func substitute(ctx context.Context, found *occurrences, text string) ([]string, error) {
	content := found.content
	var head string
	var middle strings.Builder
	endings := endingFinder{content: content}
	done := 0
	for from, to := range found.all {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if done == 0 {
			head = content[:from]
		} else {
			middle.WriteString(content[done:from])
		}
		conformed, err := conform(text, content[from:to], endings.at(to))
		if err != nil {
			return nil, err
		}
		if err := checkSize(len(head) + middle.Len() + len(conformed) + len(content) - to); err != nil {
			return nil, err
		}
		middle.WriteString(conformed)
		done = to
	}
	return []string{head, middle.String(), content[done:]}, nil
}

// endingFinder gives the ending of the line at each of a rising series of
// positions, looking at each line once.
type endingFinder struct {
	content string
	until   int // positions before this one have the ending found
	found   ending
}

func (f *endingFinder) at(pos int) ending {
	if pos < f.until {
		return f.found
	}
	if i := strings.IndexByte(f.content[pos:], '\n'); i >= 0 {
		f.until = pos + i + 1
		_, f.found = cutEnding(f.content[:f.until])
	} else {
		// An unfinished last line takes after the one before it.
		f.until = len(f.content) + 1
		_, f.found = cutEnding(f.content[:strings.LastIndexByte(f.content, '\n')+1])
	}
	return f.found
}

func ambiguity(found *occurrences) error {
	var lines []string
	line, counted := 1, 0
	for from := range found.all {
		if len(lines) == maxListedMatches {
			lines = append(lines, "and more")
			break
		}
		line += strings.Count(found.content[counted:from], "\n")
		counted = from
		lines = append(lines, strconv.Itoa(line))
	}
	return fmt.Errorf("old_string occurs %d times, at lines %s; add surrounding text to make it unique, or set replace_all",
		found.count, strings.Join(lines, ", "))
}

// linesChanged counts the lines that differ between two texts, leaving out
// those that they share at either end.
func linesChanged(a, b string) int {
	start := strings.LastIndexByte(a[:commonPrefix(a, b)], '\n') + 1
	a, b = a[start:], b[start:]
	for a != "" && b != "" {
		i := strings.LastIndexByte(a[:len(a)-1], '\n') + 1
		j := strings.LastIndexByte(b[:len(b)-1], '\n') + 1
		if a[i:] != b[j:] {
			break
		}
		a, b = a[:i], b[:j]
	}
	return max(lineAt(a, max(0, len(a)-1)), lineAt(b, max(0, len(b)-1)))
}

func commonPrefix(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
