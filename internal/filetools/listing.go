package filetools

import (
	"cmp"
	"fmt"
	"strings"
)

// maxMatchLimit is the most that max_matches can raise a limit to.
const maxMatchLimit = 10_000

// SearchResult is what Grep and Glob have in common.
type SearchResult struct {
	// Matches holds rows that each end in a newline, in the byte order of their
	// paths. A path with control characters or bytes that are not UTF-8 is
	// quoted as in Go.
	Matches    string `json:"matches"`
	MatchCount int    `json:"match_count"`
	// WasTruncated means that there is at least one more match. Counts of what
	// was skipped then cover only the paths before it.
	WasTruncated bool `json:"was_truncated"`
	// Unreadable counts the files and directories that could not be read,
	// secret files aside.
	Unreadable int `json:"unreadable,omitempty"`
	// Warnings say in words what was left out, and how to get it.
	Warnings []string `json:"warnings,omitempty"`
}

// listing collects the matches of a search within its limits.
type listing struct {
	limit int

	rows       strings.Builder
	cost       int // of rows, after JSON escaping
	count      int
	truncated  bool
	unreadable int
	sawIgnored bool // ignore files hid something that might have matched
}

// matchLimit turns the max_matches argument into a limit.
func matchLimit(asked, fallback int) (int, error) {
	if asked < 0 {
		return 0, fmt.Errorf("max_matches is %d; give 1 or more, or leave it out", asked)
	}
	return min(cmp.Or(asked, fallback), maxMatchLimit), nil
}

// add appends the rows of one match, and reports whether there is room for more.
func (l *listing) add(rows string) bool {
	size, cost := fit(rows, MaxOutputBytes-l.cost)
	l.truncated = l.truncated || l.count == l.limit || size < len(rows)
	// A first match that is too large keeps the rows that fit, so that there is something to see.
	if !l.truncated || l.count == 0 {
		l.rows.WriteString(rows[:cmp.Or(strings.LastIndexByte(rows[:size], '\n')+1, size)])
		l.cost += cost
		l.count++
	}
	return !l.truncated
}

func (l *listing) result() SearchResult {
	r := SearchResult{Matches: l.rows.String(), MatchCount: l.count, WasTruncated: l.truncated, Unreadable: l.unreadable}
	switch {
	case l.truncated && l.count == l.limit && l.limit < maxMatchLimit:
		r.warn("Only the first %d matches are shown. Narrow the search, or raise max_matches.", l.count)
	case l.truncated:
		r.warn("The output is full after %d matches. Narrow the search.", l.count)
	case l.count == 0 && l.sawIgnored:
		r.warn("Ignore files hid some paths. Set use_default_ignore to false to include them.")
	}
	if l.unreadable > 0 {
		r.warn("Files or directories that could not be read: %d. Name one as the path to see why.", l.unreadable)
	}
	return r
}

func (r *SearchResult) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}
