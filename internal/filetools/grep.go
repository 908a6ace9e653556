package filetools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
)

const (
	defaultGrepMatches = 100
	maxContextLines    = 100
	// maxNameBytes bounds each list of skipped files in a result.
	maxNameBytes = 4096
)

// GrepArgs are the arguments of grep.
type GrepArgs struct {
	// Pattern is an RE2 regular expression, matched against each line.
	Pattern string `json:"pattern"`
	// Path is a directory or a file. Empty means the working directory.
	Path string `json:"path,omitempty"`
	// MaxMatches limits the matching lines, or files. Zero means 100.
	MaxMatches int `json:"max_matches,omitempty"`
	// UseDefaultIgnore says whether ignore files apply. Nil means true.
	UseDefaultIgnore *bool `json:"use_default_ignore,omitempty"`
	// Glob keeps only the files below Path that match it, or with a leading
	// "!" leaves them out. Without a slash it matches a name at any depth.
	Glob string `json:"glob,omitempty"`
	// IgnoreCase, when nil, is true unless the pattern has a capital letter.
	IgnoreCase *bool `json:"ignore_case,omitempty"`
	// Literal takes the pattern as plain text.
	Literal bool `json:"literal,omitempty"`
	// Context is the number of lines to show on each side of a match, up to 100.
	Context int `json:"context,omitempty"`
	// FilesOnly lists the matching files instead of their lines.
	FilesOnly bool `json:"files_only,omitempty"`
}

// GrepResult holds rows of the form "path:line:text". Context rows have
// hyphens for the colons, and a row "--" stands between groups.
type GrepResult struct {
	SearchResult
	// SkippedSecrets names the secret files that were not searched, ignored or
	// not, in every directory that was. A warning gives the full count.
	SkippedSecrets []string `json:"skipped_secrets,omitempty"`
}

// Grep searches a file, or the text files below a directory, hidden ones
// included. The same tree always gives the same result, also when truncated.
func (t *Tools) Grep(ctx context.Context, args GrepArgs) (GrepResult, error) {
	args.Path = cmp.Or(args.Path, ".")
	result, err := t.grep(ctx, args)
	return result, failure("search", args.Path, err)
}

func (t *Tools) grep(ctx context.Context, args GrepArgs) (GrepResult, error) {
	q, err := newQuery(args)
	if err != nil {
		return GrepResult{}, err
	}
	root, err := t.openArgument(args.Path)
	if err != nil {
		return GrepResult{}, err
	}
	report := &grepReport{found: listing{limit: q.limit}, separate: q.context > 0}
	if root.isDir {
		w := walker{fs: t.fs, useIgnores: trueIfUnset(args.UseDefaultIgnore)}
		err = searchTree(ctx, q, w, root, args.Path, report.take)
	} else {
		defer root.close()
		s := newSearcher(ctx, q)
		defer s.release()
		err = s.search(root, "", args.Path, report.take)
	}
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return GrepResult{}, err
	}
	return report.result(), nil
}

// query is a validated request, shared read-only by the goroutines of a search.
type query struct {
	expr      *expression
	limit     int
	context   int64
	filesOnly bool
	glob      globPattern // nil keeps every file
	exclude   bool        // glob names what to leave out
}

func newQuery(args GrepArgs) (*query, error) {
	if args.Context < 0 {
		return nil, fmt.Errorf("context is %d; give 0 or more", args.Context)
	}
	q := &query{filesOnly: args.FilesOnly}
	if !q.filesOnly {
		q.context = int64(min(args.Context, maxContextLines))
	}
	var err error
	if q.limit, err = matchLimit(args.MaxMatches, defaultGrepMatches); err != nil {
		return nil, err
	}
	if q.expr, err = compileExpression(args); err != nil {
		return nil, err
	}
	var glob string
	if glob, q.exclude = strings.CutPrefix(args.Glob, "!"); strings.HasPrefix(glob, "/") {
		return nil, errors.New("glob is relative to path; give the folder as path, or start with ./ to match only at its top")
	} else if glob != "" {
		q.glob, err = parseGlob(glob, true)
	}
	return q, err
}

// selects reports whether the glob lets a file be searched or a directory entered.
func (q *query) selects(names []string, isDir bool) bool {
	switch {
	case q.glob == nil:
		return true
	case q.exclude:
		return !q.glob.matches(names, isDir)
	case isDir:
		return q.glob.reachesBelow(names)
	}
	return q.glob.matches(names, false)
}

// finding is one thing that a search has to report.
type finding struct {
	kind     findingKind
	text     string // the rows of a match, or the path of a file that was skipped
	adjacent bool   // the rows continue those of the previous match
}

type findingKind uint8

const (
	foundMatch findingKind = iota
	foundSecret
	foundNUL // after the start of a file, whose rest was not searched
	foundUTF16
	foundUnreadable
	foundIgnored
)

// grepReport folds findings, in path order, into a result.
type grepReport struct {
	found    listing
	separate bool // groups of rows have a divider between them

	secrets, cut, utf16 skipped
}

// skipped counts files, and names the first of them.
type skipped struct {
	names        []string
	count, bytes int
}

func (s *skipped) add(name string) {
	s.count++
	if s.bytes += len(name); s.bytes <= maxNameBytes {
		s.names = append(s.names, name)
	}
}

func (s skipped) String() string { return fmt.Sprintf("%d (%s)", s.count, strings.Join(s.names, ", ")) }

// take adds a finding, and reports whether there is room for more.
func (r *grepReport) take(f finding) bool {
	switch f.kind {
	case foundMatch:
		if r.separate && !f.adjacent && r.found.count > 0 {
			f.text = "--\n" + f.text
		}
		return r.found.add(f.text)
	case foundSecret:
		r.secrets.add(f.text)
	case foundNUL:
		r.cut.add(f.text)
	case foundUTF16:
		r.utf16.add(f.text)
	case foundUnreadable:
		r.found.unreadable++
	case foundIgnored:
		r.found.sawIgnored = true
	}
	return true
}

func (r *grepReport) result() GrepResult {
	result := GrepResult{SearchResult: r.found.result(), SkippedSecrets: r.secrets.names}
	if r.secrets.count > 0 {
		result.warn("Secret files that were not searched: %s. Only the user can open them, so ask if you need something from one.", r.secrets)
	}
	if r.cut.count > 0 {
		result.warn("Files that were searched only in part, because of a NUL byte: %s. Use grep -a in bash for all of one.", r.cut)
	}
	if r.utf16.count > 0 {
		result.warn("UTF-16 files that were not searched: %s. Pipe one through iconv in bash.", r.utf16)
	}
	return result
}
