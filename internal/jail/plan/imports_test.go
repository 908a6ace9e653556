package plan

import (
	"slices"
	"strings"
	"testing"
)

func TestImportsIn(t *testing.T) {
	got := importsIn("@a.md and\t@./b\r\nme@example.invalid @ `@code` @c\u00a0d")
	if want := []string{"a.md", "./b", "c\u00a0d"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzImportsIn(f *testing.F) {
	f.Add("See @a.md\r\n@b", "c/d")
	f.Fuzz(func(t *testing.T, text, name string) {
		if name == "" || len(name) > 1000 || strings.ContainsAny(name, " \t\r\n") {
			return
		}
		if !slices.Contains(importsIn(text+"\n@"+name+" "+text), name) {
			t.Errorf("%q was missed", name)
		}
	})
}
