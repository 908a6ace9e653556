package jsonstring

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func FuzzAppend(f *testing.F) {
	for _, seed := range []string{"", "plain text of several words", "\t\"a\\b\"\r\n\x00\x1f !#", "héllo \xff\xfe wörld 😀\x7f\x80"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted := Append([]byte("  "), text)
		var got string
		if err := json.Unmarshal(quoted, &got); err != nil || got != strings.ToValidUTF8(text, "\uFFFD") {
			t.Fatalf("%q became %s, which reads as %q, %v", text, quoted, got, err)
		}
	})
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{"", `plain text of several words\n`, `\"\\\/\b\f\n\r\t\u0000\u00e9]`, `\ud83d\ude00 and more`, `\ud83d`, `a", "b`, `\u12`, `\x`, `\`, "\n", `\ude00\ud83d`, `\ud83d\n1234`, "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, inside string) {
		data := `"` + inside + `"`
		quoted, err := jsontext.NewDecoder(strings.NewReader(data)).ReadValue()
		want, _ := jsontext.AppendUnquote(nil, quoted)
		if got, size := Read([]byte(data)); size != len(quoted) || got != string(want) {
			t.Fatalf("%s gave %q, %d; want %q, %v", data, got, size, want, err)
		}
	})
}
