package manual_test

import (
	"regexp"
	"strings"
	"testing"
)

// player shows each command as a terminal would, and keeps $? for the next one. After a
// command that ends in "&" it waits for that job's first line.
const player = `exec < /dev/null
shown() { wc -l < /proc/$$/fd/1; }
play() {
	local status=$? before
	printf '$ %s\n' "$1"
	[[ $1 = *'&' ]] && before=$(shown)
	(exit $status)
	eval "$1"
	status=$?
	while [[ $1 = *'&' && $(shown) = "$before" ]] && kill -0 $!; do sleep 0.01; done
	return $status
}
`

// replay runs a transcript's commands in a new shop, and returns the transcript that they make.
func replay(t *testing.T, block excerpt) string {
	m := newShop(t)
	for _, earlier := range block.before {
		switch earlier.language {
		case "toml":
			save(m, earlier)
		case setup:
			m.Must(earlier.text)
		}
	}
	script := "unset SECRET\n" + player
	for line := range strings.SplitSeq(block.text, "\n") {
		if command, ok := strings.CutPrefix(line, "$ "); ok {
			script += "play '" + strings.ReplaceAll(command, "'", `'\''`) + "'\n"
		}
	}
	output := m.Shell(script).Output
	if strings.Contains(output, m.Secret) {
		t.Errorf("%s prints the value in .env", block.place)
	}
	return strings.ReplaceAll(output, m.Home, shownHome) + "\n"
}

// matches takes "..." for any text within a line, and alone on a line for any number of lines.
func matches(transcript, output string) bool {
	pattern := "^"
	for line := range strings.Lines(transcript) {
		if strings.TrimSpace(line) == "..." {
			pattern += `(.*\n)*`
		} else {
			pattern += strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, ".*")
		}
	}
	return regexp.MustCompile(pattern + "$").MatchString(output)
}

func TestTranscriptsAreTrue(t *testing.T) {
	eachBlock(t, "console", func(t *testing.T, block excerpt) {
		if got := replay(t, block); !matches(block.text, got) {
			t.Errorf("%s says:\n%s--- but this happens:\n%s", block.place, block.text, got)
		}
	})
}

func TestAFalseTranscriptIsNoticed(t *testing.T) {
	t.Parallel()
	const commands = "$ cat made; pwd; false\n%\n$ echo $?\n1\n"
	got := replay(t, parse("", []byte("<!-- setup\necho one > made\n-->\n```console\n"+commands+"```\n")).blocks[0])
	for output, want := range map[string]bool{
		"one\n/home/me/shop": true, "...": true, "o...\n.../shop": true, "one": false, "o...shop": false, "two\n...": false,
	} {
		if matches(strings.Replace(commands, "%", output, 1), got) != want {
			t.Errorf("%q: want %t for:\n%s", output, want, got)
		}
	}
}
