package secrets

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

func TestValueCannotBePrintedOrEncoded(t *testing.T) {
	const canary = "made-up-canary"
	value := New(canary)
	// fmt calls no method of an unexported field.
	private := struct{ value Value }{value}
	for _, holder := range []any{value, &value, Secret{Value: value}, []Value{value}, map[string]Value{"a": value}, private, &private} {
		var out bytes.Buffer
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d", "%p", "%T", "%w", "%x"} {
			fmt.Fprintf(&out, verb, holder)
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "key", holder)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "key", holder)
		for _, encoder := range []interface{ Encode(any) error }{json.NewEncoder(&out), xml.NewEncoder(&out), gob.NewEncoder(&out), toml.NewEncoder(&out)} {
			if encoder.Encode(holder) == nil && holder == any(&value) {
				t.Errorf("%T took a value", encoder)
			}
		}
		if text := out.String(); strings.Contains(text, canary) || strings.Contains(text, fmt.Sprintf("%x", canary)) {
			t.Errorf("%T shows the value: %s", holder, text)
		}
	}
}

func TestParse(t *testing.T) {
	largest := strings.Repeat("x", MaxBytes)
	for data, want := range map[string]string{
		"a": "a", "a\n": "a", "a\r\n": "a", "a\n \r\n\n": "a", "a\r": "a", "\ta \n": "\ta ", "a\nb\n\n": "a\nb\n",
		"\r\n \na \n\n": "a ", "\na\nb": "\na\nb", " \n": "",
		"\ufeff" + largest + "\r\n": largest,
		"":                          "", "\ufeff": "", "\n": "", "\r\n": "", "a\x00": "", largest + "x": "",
	} {
		if value, err := Parse([]byte(data)); value.Reveal() != want || (err != nil) != (want == "") {
			t.Errorf("%.20q gives %.20q, %v", data, value.Reveal(), err)
		}
	}
}

var prefixes = []string{"ghp_", "sk-", "sk-proj-", "AKIA"}

func TestPlaceholderHasTheValuesShape(t *testing.T) {
	for value, shape := range map[string]string{
		"ghp_" + strings.Repeat("aB3", 12):      `ghp_[a-zA-Z0-9]{36}`,
		"sk-proj-" + strings.Repeat("zy", 10):   `sk-proj-[a-z]{20}`,
		"AKIAMADEUPMADEUP2345":                  `AKIA[A-Z0-9]{16}`,
		"01234567-89ab-cdef-0123-456789abcdef":  `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`,
		"bWFkZS11cC/tYWRlLXVwL+1hZGUtdXA=":      `[a-zA-Z0-9]{31}=`,
		"own_prefix_" + strings.Repeat("z", 20): `[a-z]{3}_[a-z]{6}_[a-z]{20}`,
		"12-34":                                 `[0-9]{25}`,
		"ghp_":                                  `[a-z]{18}`,
	} {
		if got := NewPlaceholder(New(value), prefixes); !regexp.MustCompile("^" + shape + "$").MatchString(got) {
			t.Errorf("%s gives %s, want %s", value, got, shape)
		}
	}
}

func FuzzPlaceholder(f *testing.F) {
	for _, seed := range []string{"7", "a", "-", "=", "==", "sk-s", "ghp_-", "é", "pass word!", strings.Repeat("-", 40)} {
		f.Add(seed)
	}
	plain := regexp.MustCompile(`^[a-zA-Z0-9_.:-]{14,}={0,2}$`)
	f.Fuzz(func(t *testing.T, value string) {
		got := NewPlaceholder(New(value), prefixes)
		if !plain.MatchString(got) || (value != "" && strings.Contains(got, value)) || got == NewPlaceholder(New(value), prefixes) {
			t.Errorf("%q gives %q", value, got)
		}
	})
}
