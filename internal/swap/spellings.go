package swap

import (
	"bytes"
	"encoding/base64"
	"net/url"
	"slices"
	"strings"
)

// spelling is one way to write a value, with its placeholder written the same way.
// Both have one length, so that a replacement breaks no Content-Length and no frame.
type spelling struct{ value, placeholder []byte }

func newSpelling(value, placeholder string) spelling {
	padded := placeholder + strings.Repeat("x", max(0, len(value)-len(placeholder)))
	return spelling{[]byte(value), []byte(padded[:len(value)])}
}

var jsonEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

// spellings lists the forms in which servers commonly repeat a header.
func spellings(value, placeholder string) []spelling {
	forms := []func(string) string{
		func(s string) string { return s },
		url.QueryEscape,
		url.PathEscape,
		jsonEscapes.Replace,
		func(s string) string { return strings.ReplaceAll(jsonEscapes.Replace(s), "/", `\/`) },
	}
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		for offset := range 3 {
			forms = append(forms, func(s string) string { return base64Core(encoding, offset, s) })
		}
	}
	var all []spelling
	for _, form := range forms {
		next := newSpelling(form(value), form(placeholder))
		if !slices.ContainsFunc(all, func(known spelling) bool { return bytes.Equal(known.value, next.value) }) {
			all = append(all, next)
		}
	}
	return all
}

// base64Core returns the characters that depend on s alone, when it is encoded after offset other bytes.
func base64Core(encoding *base64.Encoding, offset int, s string) string {
	encoded := encoding.EncodeToString(append(make([]byte, offset), s...))
	return encoded[(8*offset+5)/6 : 8*(offset+len(s))/6]
}

func mentionsPlaceholder(data []byte, spellings []spelling) bool {
	return slices.ContainsFunc(spellings, func(s spelling) bool { return bytes.Contains(data, s.placeholder) })
}
