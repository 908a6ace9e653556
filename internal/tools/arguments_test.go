package tools

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func arguments(pairs ...string) (out Arguments) {
	for i := 0; i < len(pairs); i += 2 {
		out = append(out, Argument{Name: pairs[i], Value: jsontext.Value(pairs[i+1])})
	}
	return out
}

func TestBindStores(t *testing.T) {
	var r readRequest
	err := bind(arguments("path", "null", "file_path", `"a\tb"`, "offset", "-2.0", "limit", "1e2"), r.parameters())
	if err != nil || r != (readRequest{Path: "a\tb", Offset: -2, Limit: 100}) {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestBindSaysWhatIsWrong(t *testing.T) {
	for want, given := range map[string]Arguments{
		"path is missing":                             arguments("path", "null"),
		"path is given twice":                         arguments("path", `"a"`, "file_path", `"b"`),
		"path must be a string, not [1]":              arguments("path", "[1]"),
		`limit must be an integer of at least 1, not`: arguments("limit", "0"),
		`offset must be an integer, not "1"`:          arguments("offset", `"1"`),
		"offset must be an integer, not 1.5":          arguments("offset", "1.5"),
		"offset must be an integer, not 1e300":        arguments("offset", "1e300"),
		`did you mean "limit"`:                        arguments("Limit", "1"),
		"unknown argument":                            arguments("", "1"),
	} {
		if err := bind(given, new(readRequest).parameters()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzBind(f *testing.F) {
	f.Add("command", `"true"`)
	f.Add("cursor", `1e3`)
	f.Add("literal", `{}`)
	all := New(nil, nil, Additions{}).tools
	f.Fuzz(func(t *testing.T, name, value string) {
		if value != strings.TrimSpace(value) || !jsontext.Value(value).IsValid(jsontext.AllowInvalidUTF8(true)) {
			t.Skip()
		}
		for _, tool := range all {
			if err := bind(arguments(name, value), tool.newRequest().parameters()); err != nil && len(err.Error()) > 1000 {
				t.Fatalf("%s: the error has %d bytes", tool.name, len(err.Error()))
			}
		}
	})
}
