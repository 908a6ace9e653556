package permit

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
)

// stub logs its name, whether it is marked, and its arguments. As grep, it fails.
const stub = `printf -v line '%q ' "${0##*/}" "$(ulimit -x)" "$@"; echo "$line" >> "$LOG"; echo "${0##*/}" 2>&-; [ "${0##*/}" != grep ]`

// bench is a real bash whose PATH holds only stubs. A program that is not found is logged too.
type bench struct{ bash, dir string }

func newBench(t *testing.T) bench {
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Fatal(err)
	}
	b := bench{bash, t.TempDir()}
	files := map[string]string{"env": `trap '' PIPE; command_not_found_handle() { echo "missing $1" >> "$LOG"; return 127; }`}
	for _, name := range []string{"ls", "cat", "grep", "git", "make", "other"} {
		files["bin/"+name] = "#!" + bash + "\n" + stub
	}
	files["work/sub/file"] = ""
	for name, content := range files {
		name = filepath.Join(b.dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return b
}

type trace struct {
	status         int
	stdout, stderr string
	// runs are sorted, since the parts of a pipe race.
	runs []string
}

func (b bench) run(script string) trace {
	log := filepath.Join(b.dir, "log")
	_ = os.Remove(log)
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(b.bash, "-c", "--", script)
	cmd.Dir, cmd.Stdout, cmd.Stderr = filepath.Join(b.dir, "work"), &stdout, &stderr
	cmd.Env = []string{"PATH=" + b.dir + "/bin", "BASH_ENV=" + b.dir + "/env", "LOG=" + log, "HOME=" + cmd.Dir}
	_ = cmd.Run()
	data, _ := os.ReadFile(log)
	return trace{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String(), slices.Sorted(strings.Lines(string(data)))}
}

// checkMarks fails unless exactly the readers ran marked, and otherwise the same programs ran to the same end.
func checkMarks(t interface{ Fatalf(string, ...any) }, script string, bare, marked trace) {
	var want []string
	for _, run := range bare.runs {
		if !strings.HasPrefix(run, "make ") {
			run = strings.Replace(run, " unlimited ", " 0 ", 1)
		}
		want = append(want, run)
	}
	if slices.Sort(want); !slices.Equal(marked.runs, want) || marked.status != bare.status {
		t.Fatalf("%q gives %+v, but its text gives %+v", script, marked, bare)
	}
}

func TestAMarkedScriptBehavesLikeItsText(t *testing.T) {
	b, r := newBench(t), rules(t, alsoAllow("make"))
	for _, text := range []string{
		"ls && make", "make | grep a", "grep a || make", "! grep a && make", "make;ls", "make |& cat", "make; 2>&1 ls >/dev/null -l é 'é' # c",
		"cd sub && ls * && make *; pwd", "make &&\n  ls 'a\nb' |\n cat\ncd missing\ngrep \"\"", "ls >&7; make\nls 'a\nb'; cd missing",
		`make $(ls) "$(grep a | cat)"`, "ls; make <(cat) 2>&1", "make; ls a\\ ", "make; ls a\\;",
	} {
		d := decide(t, r, text, prefix("make"))
		if d.Verdict != Allow || d.Restraint != pathguard.RestrainMarked {
			t.Fatalf("%q: %+v", text, d)
		}
		bare, marked := b.run(text), b.run(d.Script)
		if checkMarks(t, d.Script, bare, marked); bare.stdout != marked.stdout || bare.stderr != marked.stderr {
			t.Errorf("%q gives %+v, but its text gives %+v", d.Script, marked, bare)
		}
	}
}

func TestAReaderDoesNotRunIfMarkingFails(t *testing.T) {
	script := decide(t, rules(t, alsoAllow("make")), "make; ls").Script
	if got := newBench(t).run("ulimit() { false; }; " + script); len(got.runs) != 1 || got.status == 0 {
		t.Errorf("got %+v", got)
	}
}

// Texts are made of the pieces on which two parsers are likeliest to differ.
func TestWhatRunsUnaskedIsAllowlisted(t *testing.T) {
	b, r := newBench(t), rules(t, alsoAllow("make"))
	soup := joined("", 1, 9,
		" ", " ", ";", "\n", "|", "&&", "||", "&", "#", "'", `"`, `\`, "$", "`", "(", ")", "{", "}", "[", "]", "!", "*", "=", "~", "-", ",", "\t", "\r", "\u00a0",
		"''", `""`, `\\`, `\'`, `\"`, "$(", "${", "$[", "$'", "<(", "${a:-", "$a", "$(ls)", "2>&1", ">&-", ">&", "<", ">", "<<", ">/dev/null", "1",
		"ls", "make", "echo ", "git status", "git", " other ", ";other", "\nother", "#;other", "$(other)", "`other`")
	starts := rapid.SampledFrom([]string{"", "ls ", "echo ", "make ", "make;ls ", "make|grep a", "make $(ls "})
	grants, ran := []policy.Grant{prefix("make"), prefix("echo")}, 0
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			text := starts.Draw(t, "start") + soup.Draw(t, "soup")
			d := decide(t, r, text, grants...)
			if d.Verdict != Allow {
				continue
			}
			ran++
			bare := b.run(text)
			for _, run := range bare.runs {
				if !slices.Contains([]string{"ls", "grep", "make"}, strings.Fields(run)[0]) && !strings.HasPrefix(run, "git unlimited status ") {
					t.Fatalf("%q ran %s", text, run)
				}
			}
			if files, _ := os.ReadDir(filepath.Join(b.dir, "work")); len(files) != 1 {
				t.Fatalf("%q made a file: %v", text, files)
			}
			// Two runs differ in their process ID.
			if d.Restraint == pathguard.RestrainMarked && !strings.Contains(text, "$$") {
				checkMarks(t, d.Script, bare, b.run(d.Script))
			}
		}
	})
	if t.Log(ran, "texts were allowed"); ran < 100 {
		t.Error("too few to show anything")
	}
}
