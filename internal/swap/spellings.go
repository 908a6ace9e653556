package swap

import (
	"bytes"
	"slices"
	"strings"

	"supervisor/internal/redact"
)

// spelling is one way to write a value, with its placeholder written the same way.
// Both have one length, so that a replacement breaks no Content-Length and no frame.
type spelling struct{ value, placeholder []byte }

func newSpelling(value, placeholder string) spelling {
	padded := placeholder + strings.Repeat("x", max(0, len(value)-len(placeholder)))
	return spelling{[]byte(value), []byte(padded[:len(value)])}
}

// spellings lists the forms in which servers commonly repeat a header. HTTP drops the blanks at the ends of one.
func spellings(value, placeholder string) (all []spelling) {
	standIns := redact.Spellings(placeholder)
	for _, sent := range [...]string{value, strings.TrimSpace(value)} {
		for i, form := range redact.Spellings(sent) {
			if !slices.ContainsFunc(all, func(known spelling) bool { return string(known.value) == form }) {
				all = append(all, newSpelling(form, standIns[i]))
			}
		}
	}
	return all
}

func mentionsPlaceholder(data []byte, spellings []spelling) bool {
	return slices.ContainsFunc(spellings, func(s spelling) bool { return bytes.Contains(data, s.placeholder) })
}
