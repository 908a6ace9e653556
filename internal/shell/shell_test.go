package shell

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func texts(commands []Command) string {
	var all [][]string
	for _, command := range commands {
		var words []string
		for _, word := range command.Words {
			words = append(words, strings.ReplaceAll(word.Text, Unknown, "?"))
		}
		all = append(all, words)
	}
	return fmt.Sprintf("%q", all)
}

var samples = map[string]string{
	`a 'b c' "d\"\e" f\ g ""`:          `[["a" "b c" "d\"\\e" "f g" ""]]`,
	"a | b && c; d # e":                `[["a"] ["b"] ["c"] ["d"]]`,
	"X=1 a 2>&1 b > c":                 `[["a" "b"]]`,
	"if a; then b; fi":                 `[["a"] ["b"]]`,
	"a <<-'E' | b\n\tc\n\tE\nd":        `[["a"] ["b"] ["d"]]`,
	"a \\\n b":                         `[["a" "b"]]`,
	`a ${b}/c`:                         `[["a" "?/c"]]`,
	"a=(b c); d":                       `[["d"]]`,
	"while a; do ! b; done <<< c; d e": `[["a"] ["b"] ["d" "e"]]`,
}

func TestParsingAndGuessingFindTheSameCommands(t *testing.T) {
	for text, want := range samples {
		script := Parse(text)
		parsed := slices.DeleteFunc(script.Commands, func(c Command) bool { return len(c.Words) == 0 })
		if script.Guessed || texts(parsed) != want || texts(guess(text)) != want {
			t.Errorf("%q: parsed %s, guessed %s, want %s", text, texts(parsed), texts(guess(text)), want)
		}
	}
}

func TestWords(t *testing.T) {
	for source, want := range map[string]Word{
		`~/a`:                   {Text: "~/a", Home: true},
		`"~"/a`:                 {Text: "~/a"},
		`a=~/b`:                 {Text: "a=~/b", Dynamic: true},
		`--a=~/b`:               {Text: "--a=~/b"},
		`[`:                     {Text: "["},
		`[ab]`:                  {Text: "[ab]", Glob: true},
		`\*'?'`:                 {Text: "*?"},
		`{}`:                    {Text: "{}"},
		`{a,"b"}`:               {Text: "{a,b}", Dynamic: true},
		`$'\x41\101\u00e9\n\q'`: {Text: "AAé\n\\q", Dynamic: true},
		`$'a\0b'c`:              {Text: "ac", Dynamic: true},
	} {
		if got := Parse("a " + source).Commands[0].Words[1]; got != want {
			t.Errorf("%s: got %+v, want %+v", source, got, want)
		}
	}
}

// The offsets of a command in a plain script must cut out that command, since it is wrapped by them.
func FuzzParse(f *testing.F) {
	for text := range samples {
		f.Add(text)
	}
	f.Add(`2>&1 é "$(b c >/dev/null | d)" <(e) ${f:-g}`)
	f.Fuzz(func(t *testing.T, text string) {
		guess(text)
		script := Parse(text)
		if script.Opaque != "" {
			return
		}
		for _, command := range script.Commands {
			if len(command.Files) > 0 {
				t.Fatalf("%q is plain but names a file", text)
			}
			if len(command.Words) == 0 || slices.ContainsFunc(command.Words, func(w Word) bool { return w.Dynamic }) {
				continue
			}
			source := text[command.Start:command.End]
			if alone := Parse(source + " "); len(alone.Commands) != 1 || !slices.Equal(alone.Commands[0].Words, command.Words) {
				t.Fatalf("%q: %q is not %+v", text, source, command.Words)
			}
		}
	})
}
