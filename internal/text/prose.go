package text

import (
	"strings"
	"unicode"
)

// Prose is Safe, but keeps lines and any script's spaces and joiners. It escapes what could drive a
// client's terminal, reorder its text, or reach a model unseen by the person who reviewed it.
func Prose(s string) string {
	var out strings.Builder
	for _, r := range strings.ReplaceAll(s, "\r\n", "\n") {
		if r == '\n' || r == '\t' || unicode.In(r, unicode.Zs, unicode.Join_Control) {
			out.WriteRune(r)
		} else {
			out.WriteString(Safe(string(r)))
		}
	}
	return out.String()
}
