package text

import "strings"

// Slip is Suggest for a word that may well be right: it takes only a known word
// that differs by letter case or by a slip of the fingers.
func Slip(word string, known []string) string {
	for _, candidate := range known {
		tolerance := 1 + min(len(candidate)/8, 1)
		if len(word) <= len(candidate)+tolerance && word != candidate && distance(strings.ToLower(word), candidate) <= tolerance {
			return Suggest(candidate, []string{candidate})
		}
	}
	return ""
}
