package text

import (
	"strconv"
	"strings"
	"unicode"
)

// maxModifiers is how many joiners and variation selectors any script or emoji puts in a row. More can spell a message.
const maxModifiers = 2

// Prose is Safe, but keeps lines and any script's spaces and joiners. It escapes what could drive a
// client's terminal, reorder its text, or reach a model unseen by the person who reviewed it.
func Prose(s string) string {
	var out strings.Builder
	modifiers := 0
	for _, r := range strings.ReplaceAll(s, "\r\n", "\n") {
		if modifiers++; !unicode.In(r, unicode.Join_Control, unicode.Variation_Selector) {
			modifiers = 0
		}
		switch {
		case modifiers > maxModifiers || unicode.Is(unicode.Other_Default_Ignorable_Code_Point, r):
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		case modifiers > 0 || r == '\n' || r == '\t' || unicode.Is(unicode.Zs, r):
			out.WriteRune(r)
		default:
			out.WriteString(Safe(string(r)))
		}
	}
	return out.String()
}
