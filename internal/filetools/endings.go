package filetools

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// ending is what closes a line.
type ending string

const (
	noEnding ending = ""
	lf       ending = "\n"
	crlf     ending = "\r\n"
)

// maxRestoredLines bounds the index that restoreLines builds.
const maxRestoredLines = 1 << 20

// cutEnding splits a line from its ending.
func cutEnding(line string) (string, ending) {
	if body, ok := strings.CutSuffix(line, string(crlf)); ok {
		return body, crlf
	}
	if body, ok := strings.CutSuffix(line, string(lf)); ok {
		return body, lf
	}
	return line, noEnding
}

// usualEnding gives the more common ending in text, and whether both occur.
func usualEnding(text string) (usual ending, mixed bool) {
	if !strings.Contains(text, "\n") {
		return noEnding, false
	}
	crlfs := strings.Count(text, string(crlf))
	if crlfs == 0 {
		return lf, false
	}
	lfs := strings.Count(text, "\n") - crlfs
	if crlfs > lfs {
		return crlf, lfs > 0
	}
	return lf, true
}

// withEnding closes every line of text with e. With noEnding it changes nothing.
func withEnding(text string, e ending) string {
	if e == noEnding {
		return text
	}
	if usual, mixed := usualEnding(text); usual == e && !mixed {
		return text
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, string(crlf), "\n"), "\n", string(e))
}

// conform prepares text to take the place of old, so that only what the model
// changed differs. fallback is the ending to use if old has none.
func conform(text, old string, fallback ending) (string, error) {
	usual, mixed := usualEnding(old)
	usual = cmp.Or(usual, fallback)
	if mixed || old != "" && strings.Contains(text, replacement) && !utf8.ValidString(old) {
		return restoreLines(text, old, usual)
	}
	return withEnding(text, usual), nil
}

// restoreLines gives each line of text that reads the same as a line of old
// that line's bytes and ending. Among equal lines it takes the next one after
// the line restored last, which keeps repeated lines in step without the
// quadratic cost of a diff. That is a guess, so it decides only an ending: look-alikes
// go by their count. A new line ends like the one whose place it takes, or else
// with usual. old is not empty.
func restoreLines(text, old string, usual ending) (string, error) {
	if strings.Count(old, "\n") > maxRestoredLines {
		return "", fmt.Errorf("it has mixed line endings or bytes that are not UTF-8, which cannot be kept over more than %d lines at once; change smaller parts with edit", maxRestoredLines)
	}
	lines := slices.Collect(strings.Lines(old))
	places := make(map[string][]int)
	for i, line := range lines {
		body, _ := cutEnding(line)
		key := visible(body)
		places[key] = append(places[key], i)
	}
	alike := findLookAlikes(lines, places)
	if err := alike.checkOrder(text, places); err != nil {
		return "", err
	}

	var out strings.Builder
	out.Grow(len(text))
	next := 0
	for line := range strings.Lines(text) {
		body, given := cutEnding(line)
		_, kept := cutEnding(lines[min(next, len(lines)-1)])
		if equal := places[body]; len(equal) > 0 {
			at, isAlike := alike.take(body)
			if !isAlike {
				i, _ := slices.BinarySearch(equal, next)
				at = equal[min(i, len(equal)-1)]
			}
			body, kept = cutEnding(lines[at])
			next = at + 1
		}
		// One U+FFFD can stand for a run of any length.
		if err := checkSize(out.Len() + len(body)); err != nil {
			return "", err
		}
		out.WriteString(body)
		if given != noEnding {
			out.WriteString(string(cmp.Or(kept, usual, given)))
		}
	}
	return out.String(), nil
}
