package text

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzSafe(f *testing.F) {
	for _, seed := range []string{"plain é 日本", "\x1b[2J\r\n", "\u009b\u202e", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		unprintable := func(s string) bool {
			return !utf8.ValidString(s) || strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsPrint(r) })
		}
		if safe := Safe(s); unprintable(safe) || (safe != s) != unprintable(s) {
			t.Fatalf("%q became %q", s, safe)
		}
	})
}

func TestProseHidesNothing(t *testing.T) {
	for _, ordinary := range []string{"a\tb\n日本\u3000語", "\u2764\ufe0f\u200d\U0001f525", "葛\U000e0100", "می\u200cخواهم"} {
		if got := Prose(ordinary); got != ordinary {
			t.Errorf("%+q became %+q", ordinary, got)
		}
	}
	for unseen, want := range map[string]string{
		"a\U000e0041": `a\U000e0041`, "a\u3164": `a\u3164`, "a\u200d\u200c\u200d": "a\u200d\u200c" + `\u200d`,
		"a\U000e0101\U000e0102\U000e0103\ufe01": "a\U000e0101\U000e0102" + `\U000e0103\ufe01`,
	} {
		if got := Prose(unseen); got != want {
			t.Errorf("%+q became %+q", unseen, got)
		}
	}
}

func TestShellWordIsOneWordToAShell(t *testing.T) {
	for _, word := range []string{"", "/plain/path", "a b", "it's", "$(false) `x` *", "~", "a\nb"} {
		if got, err := exec.Command("sh", "-c", "printf '[%s]' "+ShellWord(word)).Output(); err != nil || string(got) != "["+word+"]" {
			t.Errorf("%q: got %q, %v", word, got, err)
		}
	}
}

func TestSuggest(t *testing.T) {
	for word, want := range map[string]string{"Hiden": "hidden", "names": "secret_files.names", "unrelated": ""} {
		if got := Suggest(word, []string{"hidden", "secret_files.names"}); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", word, got, want)
		}
	}
}
