package filetools

import (
	"fmt"
	"slices"
	"strings"
)

// lookAlikes has the lines of a file that read the same although their bytes differ, as most
// comments do in an encoding such as GBK. For each reading it lists their places, in order.
type lookAlikes map[string][]int

// findLookAlikes takes the places of all lines, by how each reads.
func findLookAlikes(lines []string, places map[string][]int) lookAlikes {
	alike := lookAlikes{}
	for reading, equal := range places {
		first, _ := cutEnding(lines[equal[0]])
		if slices.ContainsFunc(equal[1:], func(i int) bool {
			body, _ := cutEnding(lines[i])
			return body != first
		}) {
			alike[reading] = equal
		}
	}
	return alike
}

// checkOrder refuses a text in which counting does not tell which of them is which: one
// has been added or removed, or has changed sides with a line that can be identified.
//
// Invariant: no line gets the bytes of another. Checked by TestWriteGivesNoLineAnothersBytes.
func (alike lookAlikes) checkOrder(text string, places map[string][]int) error {
	if len(alike) == 0 {
		return nil
	}
	counts := make(map[string]int)
	for line := range strings.Lines(text) {
		if body, _ := cutEnding(line); places[body] != nil {
			counts[body]++
		}
	}
	seen := make(map[string]int)
	number, lastAlike, furthest := 0, 0, 0
	for line := range strings.Lines(text) {
		body, _ := cutEnding(line)
		equal, inOrder := places[body], true
		switch number++; {
		case alike[body] != nil:
			at := equal[seen[body]]
			inOrder = counts[body] == len(equal) && at >= furthest
			seen[body]++
			lastAlike, furthest = at, at
		case len(equal) == 1 && counts[body] == 1:
			inOrder, furthest = equal[0] >= lastAlike, max(furthest, equal[0])
		}
		if !inOrder {
			return fmt.Errorf("it has lines that differ only in bytes that are not UTF-8, and they cannot be told apart once some are "+
				"added, removed or moved (see line %d of content); change other text with edit, and those lines with sed or iconv in bash", number)
		}
	}
	return nil
}

// take returns the place of the next line that reads as body, if that is one of them.
func (alike lookAlikes) take(body string) (place int, ok bool) {
	left := alike[body]
	if len(left) == 0 {
		return 0, false
	}
	alike[body] = left[1:]
	return left[0], true
}
