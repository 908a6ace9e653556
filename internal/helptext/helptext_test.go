package helptext

import (
	"strings"
	"testing"
)

func sample(words ...string) string {
	return map[string]string{
		"":          "Usage: supervisor COMMAND\n\n  run      run one\n  trust    trust one\n  explain  say why\n\nMore text.\n",
		"run":       "Usage: supervisor run [flags] -- COMMAND\n\n  --add-dir DIR  a folder\n  --trust        .load it\n",
		"trust":     "Usage: supervisor trust [COMMAND]\n\n  add [DIR]  add one\n  list       list all\n",
		"trust add": "Usage: supervisor trust add [flags] [DIR]\n\n  --agent NAME  an agent\n",
		"explain":   "Usage: supervisor explain [flags] [read PATH | write PATH]\n\n  --json  print JSON\n",
	}[strings.Join(words, " ")]
}

func TestComplete(t *testing.T) {
	for line, want := range map[string]string{
		"": "explain run trust", "tr": "trust", "trust ": "add list", "trust add --a": "--agent", "trust add ": "",
		"run --": "--add-dir --help --trust", "run --add-dir ": "", "run --add-dir --trust --t": "--trust", "run -- ls --": "",
		"explain --json ": "read write", "explain read ": "", "nonsense ": "",
	} {
		if got := strings.Join(Complete(strings.Split(line, " "), sample), " "); got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func TestTheManualHasEveryCommandAsText(t *testing.T) {
	page := Manual("1.0", sample)
	for _, want := range []string{`.SS \&run`, `.SS \&trust add`, `\fB\&\-\-agent\fR \fI\&NAME\fR`, "\n\\&.load it\n"} {
		if !strings.Contains(page, want) {
			t.Errorf("no %q in\n%s", want, page)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample("run"))
	f.Add("  \n    \n  a  ")
	f.Fuzz(func(t *testing.T, help string) {
		page := Parse(help)
		for _, r := range append(page.Commands, page.Flags...) {
			if r.Name == "" || !strings.Contains(help, "  "+r.Name) {
				t.Fatalf("%+v", r)
			}
		}
	})
}
