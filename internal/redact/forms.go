package redact

import (
	"encoding/base64"
	"iter"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	upperHex = "0123456789ABCDEF"
	lowerHex = "0123456789abcdef"
)

// urlKept lists the punctuation that encoders leave as it is in a URL.
var urlKept = [...]string{
	"-_.~",                 // RFC 3986: curl, jq, Go's QueryEscape, Python's quote_plus
	"-_.~/",                // Python's quote
	"-_.~!*'()",            // JavaScript's encodeURIComponent
	"-_.~!*'();/?:@&=+$,#", // JavaScript's encodeURI
	"-_.*",                 // HTML forms: URLSearchParams, Java's URLEncoder
	"-_.",                  // PHP's urlencode
	"-_.~$&+=:@",           // Go's PathEscape
	"-_.~$&+,;=",           // a password in Go's URL
	"-_.~!*'()$&+,%",       // a password in JavaScript's URL
}

// A jsonStyle is what an encoder escapes beyond what it must.
type jsonStyle struct {
	// numbered characters are written as \uXXXX, and so is all outside ASCII if ascii is set.
	numbered     string
	ascii, slash bool
	hex          string
}

var jsonStyles = [...]jsonStyle{
	{hex: lowerHex}, // JavaScript, jq, serde
	{hex: lowerHex, numbered: "<>&\u2028\u2029"},       // Go
	{hex: lowerHex, numbered: "<>&='\u2028\u2029"},     // Gson
	{hex: lowerHex, numbered: "\x7f", ascii: true},     // Python
	{hex: lowerHex, ascii: true, slash: true},          // PHP
	{hex: upperHex, numbered: "<>&'+`\"", ascii: true}, // .NET
}

// Spellings returns a text in each encoding that is known here. Their number and order do not depend on the text, and some may be equal.
func Spellings(text string) []string {
	all := plainForms(text)
	for core := range base64Alignments(text) {
		all = append(all, core)
	}
	return all
}

// plainForms returns a value as it is, as a terminal shows it, in lower case as a host's name, and as it stands in a URL or a JSON string.
func plainForms(value string) []string {
	forms := []string{value, strings.ReplaceAll(value, "\n", "\r\n"), strings.ToLower(value)}
	for _, kept := range urlKept {
		for _, hex := range [...]string{upperHex, lowerHex} {
			escaped := urlEscape(value, kept, hex)
			forms = append(forms, escaped, strings.ReplaceAll(escaped, "%20", "+"))
		}
	}
	for _, style := range jsonStyles {
		forms = append(forms, style.escape(value))
	}
	return forms
}

// base64Alignments yields, for each alphabet and alignment, the characters that the value alone decides,
// and the ending that they have when nothing follows the value.
func base64Alignments(value string) iter.Seq2[string, string] {
	return func(yield func(core, ending string) bool) {
		for _, encoding := range [...]*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
			for before := range 3 {
				padded := encoding.EncodeToString(append(make([]byte, before), value...))
				end := 8 * (before + len(value)) / 6
				if start := min((8*before+5)/6, end); !yield(padded[start:end], padded[end:]) {
					return
				}
			}
		}
	}
}

func base64Forms(value string) (forms []string) {
	for core, ending := range base64Alignments(value) {
		forms = append(forms, core, core+strings.TrimRight(ending, "="), core+ending)
	}
	return forms
}

// distinct also drops a form that an encoder has made too short for the sieve.
func distinct(forms []string) []string {
	slices.Sort(forms)
	return slices.DeleteFunc(slices.Compact(forms), func(text string) bool { return len(text) < MinLength })
}

func isAlphanumeric(c byte) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' || c >= '0' && c <= '9' }

func urlEscape(value, kept, hex string) string {
	out := make([]byte, 0, len(value))
	for _, c := range []byte(value) {
		if isAlphanumeric(c) || strings.IndexByte(kept, c) >= 0 {
			out = append(out, c)
		} else {
			out = append(out, '%', hex[c>>4], hex[c&15])
		}
	}
	return string(out)
}

func (s jsonStyle) escape(value string) string {
	const short, letters = "\"\\\b\f\n\r\t", `"\bfnrt`
	out := make([]byte, 0, len(value))
	for _, r := range value {
		switch i := strings.IndexRune(short, r); {
		case r < ' ' && i < 0, r >= utf8.RuneSelf && s.ascii, strings.ContainsRune(s.numbered, r):
			for _, unit := range utf16.AppendRune(nil, r) {
				out = append(out, '\\', 'u', s.hex[unit>>12], s.hex[unit>>8&15], s.hex[unit>>4&15], s.hex[unit&15])
			}
		case i >= 0:
			out = append(out, '\\', letters[i])
		case r == '/' && s.slash:
			out = append(out, `\/`...)
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return string(out)
}
