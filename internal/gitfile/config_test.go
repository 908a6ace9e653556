package gitfile

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
)

var validConfigs = []string{
	"",
	"\xef\xbb\xbf[a]\r\n\tb = c\r\n\td\r\n",
	"[A.B]Key=v;comment\n[a.b \"C\"] k\n[a.]k=\n[a \"\"]k",
	"[a \t\"x\\\"\\\\\\y]\"][b] k = \" x \" y\t z \"\" # c \\\nj = 1",
	"[a]k = one \\\n\t two\\\r\n\\n\\t\\b\\\"\\\\ \"#;\\\n\"\n",
	"[a]k = \\\n  x \\\n\nj = x\\",
	"[a]k = \v\f\xff\n",
}

func randomConfig(r *rand.Rand) string {
	pick := func(options ...string) string { return options[r.IntN(len(options))] }
	var b strings.Builder
	b.WriteString(pick("[s]", "[s]\n", "\xef\xbb\xbf[s]\n"))
	for range r.IntN(5) {
		b.WriteString(pick("", "", "\t", "[A.b]", `[a "B.\"c"] `, `[a.b  ""]`, "# ", ";"))
		b.WriteString(pick("k=", "Key-1 = ", "k\t=", "k=", "k", ""))
		for range r.IntN(6) {
			b.WriteString(pick("x", "Y", " ", "\t", `""`, `" ;\t"`, "#", "\\\n", "\\\r\n", `\\`, `\"`, "=", "[z]", "\v", "é"))
		}
		b.WriteString(pick("\n", "\n", "\r\n", " \n", ""))
	}
	text := b.String()
	if at := r.IntN(2 * len(text)); at <= len(text) {
		text = text[:at] + pick(`"`, `\`, "\n", " ", "[", "]", ".", "1", "\f") + text[at:]
	}
	return text
}

func listing(entries []Entry, value func(Entry) string) string {
	var b strings.Builder
	for _, e := range entries {
		b.WriteString(e.Key())
		if e.HasValue {
			b.WriteString("\n" + value(e))
		}
		b.WriteByte(0)
	}
	return b.String()
}

func TestParseAgreesWithGit(t *testing.T) {
	dir, r := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	configs := append([]string{}, validConfigs...)
	for range 1500 {
		configs = append(configs, randomConfig(r))
	}
	accepted := 0
	for i, text := range configs {
		write(t, dir, "config", text)
		want, gitErr := gitCommand(dir, "config", "--file", "config", "--list", "-z").Output()
		entries, err := ParseConfig([]byte(text))
		if err != nil {
			doubtful := strings.Count(text, "\r") > strings.Count(text, "\r\n") ||
				strings.Contains(text, "[.") || strings.Contains(text, "[ ")
			if i < len(validConfigs) || gitErr == nil && !doubtful {
				t.Errorf("%q: refused: %v", text, err)
			}
			continue
		}
		accepted++
		kept := listing(entries, func(e Entry) string { return e.Value })
		spaced := listing(entries, func(e Entry) string { return e.spacedValue })
		if gitErr != nil || string(want) != kept && string(want) != spaced {
			t.Errorf("%q: got %q, git gives %q, %v", text, kept, want, gitErr)
		}
	}
	if accepted < len(configs)/4 {
		t.Errorf("only %d configs were valid", accepted)
	}
}

func TestParseErrorsGiveTheLine(t *testing.T) {
	for text, line := range map[string]int{
		"\nk = v":            2,
		"[a]\nk = \x00":      2,
		"[a]\n\nk = v\rj=w":  3,
		"[a]\nk = \"v\nj=w":  2,
		"[a]\nk = \\\n\\q\n": 3,
		"[a]\nk # c\n":       2,
		"[a \"b\" ]":         1,
		"[]":                 1,
		"\xef\xbb[a]":        1,
	} {
		_, err := ParseConfig([]byte(text))
		if syntax := new(SyntaxError); !errors.As(err, &syntax) || syntax.Line != line {
			t.Errorf("%q: got %v, want an error on line %d", text, err, line)
		}
	}
}

func TestKeysCannotOutgrowTheFile(t *testing.T) {
	text := `[a "` + strings.Repeat("x", 1<<16) + `"]` + strings.Repeat("k\n", 1<<16)
	if _, err := ParseConfig([]byte(text)); err == nil {
		t.Error("accepted 4 GiB of keys")
	}
}

func FuzzParseConfig(f *testing.F) {
	for _, text := range validConfigs {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, err := ParseConfig(data)
		if err != nil {
			return
		}
		for _, e := range entries {
			alone, err := ParseConfig(append([]byte("[s]"), data[e.Span.Start:e.Span.End]...))
			if err != nil || len(alone) != 1 || alone[0].Name != e.Name || alone[0].Value != e.Value {
				t.Fatalf("the span of %+v reads as %+v, %v", e, alone, err)
			}
		}
		if err := testRules(t).CheckChange(data, data, nil); err != nil {
			t.Fatalf("no change was refused: %v", err)
		}
		// Judging arbitrary values must not panic.
		_ = testRules(t).CheckChange(nil, data, &places{})
	})
}

func TestMatchKey(t *testing.T) {
	for _, c := range []struct {
		pattern, key string
		want         bool
	}{
		{"user.name", "User.NAME", true},
		{"user.name", "user.names", false},
		{"http.*extraheader", "http.extraheader", true},
		{"http.*extraheader", "http.https://a.test/.extraHeader", true},
		{"*", "", true},
		{"a*a", "a", false},
		{"a*b*b", "axbxbb", true},
		{"a*bc*c", "abc", false},
		{"**k", "\u212a", false},
	} {
		if got := MatchKey(c.pattern, c.key); got != c.want {
			t.Errorf("MatchKey(%q, %q) = %v", c.pattern, c.key, got)
		}
	}
}

func TestParsePointer(t *testing.T) {
	for _, c := range []struct{ data, prefix, want string }{
		{"gitdir: ../a b\r\n\n", "gitdir: ", "../a b"},
		{"gitdir:  a \n", "gitdir: ", " a "},
		{"../..\n", "", "../.."},
		{"../.. \n", "", ""},
		{"gitdir:a", "gitdir: ", ""},
		{"gitdir: \n", "gitdir: ", ""},
		{"a\nb\n", "", ""},
		{"a\x00b", "", ""},
	} {
		if got, err := ParsePointer([]byte(c.data), c.prefix); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%q: got %q, %v", c.data, got, err)
		}
	}
}
