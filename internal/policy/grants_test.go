package policy

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var someGrants = []Grant{
	{"bash", GrantPrefix, "npm install"},
	{"bash", GrantExact, "echo \"a\\b\" '\x1b\u202e\U000e0001'\n[[grants]]\r\n"},
	{"read_file", GrantRead, "/o/f "},
	{"edit", GrantWriteFolder, "/o/é"},
	{"fetch_get", GrantTool, ""},
}

func (w *world) config(t *testing.T) string {
	t.Helper()
	data, err := os.ReadFile(w.UserConfig)
	must(t, err)
	return string(data)
}

func TestSavingAndForgettingKeepEveryOtherByte(t *testing.T) {
	for _, before := range []string{"", "# mine\n", "\ufeff# mine\r\n[tools.bash]  # why\r\ndenylist = [ 'a' ]\r\n\r\n"} {
		w := newWorld(t, files{userConfig: before})
		must(t, SaveGrants(w.UserConfig, slices.Concat(someGrants, someGrants)))
		saved := w.config(t)
		must(t, SaveGrants(w.UserConfig, someGrants))
		if w.config(t) != saved || !strings.HasPrefix(saved, before) ||
			(strings.Contains(before, "\r") && strings.Count(saved, "\n") != strings.Count(saved, "\r\n")) {
			t.Errorf("%q became %q", before, saved)
		}
		loaded := w.load(t).Calls.Grants
		for _, g := range slices.Backward(someGrants) {
			if !slices.Contains(loaded, g) || len(loaded) != len(someGrants) {
				t.Errorf("%q is not among %q", g, loaded)
			}
			must(t, ForgetGrant(w.UserConfig, g))
			must(t, ForgetGrant(w.UserConfig, g))
		}
		if after := w.config(t); after != before {
			t.Errorf("%q became %q", before, after)
		}
	}
}

func TestForgettingKeepsCommentsAndNeighbours(t *testing.T) {
	const other = "[[grants]]\ntool = 'bash'\nprefix = 'b'\n"
	w := newWorld(t, files{userConfig: "# one\n [[ 'grants' ]] # two\n# three\nprefix = '''\na'''\ntool = 'bash' # four\n" + other + "\n[[grants]]\ntool = 'bash'\nprefix = 'a'"})
	must(t, ForgetGrant(w.UserConfig, Grant{"bash", GrantPrefix, "a"}))
	if got := w.config(t); got != "# one\n  # two\n# three\n # four\n"+other {
		t.Errorf("got %q", got)
	}
}

func TestWhatCannotBeSavedChangesNothing(t *testing.T) {
	good := someGrants[0]
	for _, c := range []struct {
		before string
		grant  Grant
		want   string
	}{
		{"a = [", good, "config.toml:1: not valid TOML"},
		{"theme = 1", good, "left as it is"},
		{"grants = []", good, "[[grants]] table"},
		{strings.Repeat("[[grants]]\ntool = 'a'\nall = true\n", maxKeys/3), good, "10,000 keys"},
		{"", Grant{"bash", GrantExact, "\xff"}, "UTF-8"},
		{"", Grant{"bash", GrantExact, "a\x00"}, "NUL"},
		{"", Grant{"bash", GrantPrefix, " "}, "empty"},
		{"", Grant{"edit", GrantCall, "digest"}, "never saved"},
		{"", Grant{"edit", GrantWrite, "a"}, "full path"},
		{"", Grant{"", GrantTool, ""}, "no tool's name"},
		{"", Grant{"bash", GrantExact, strings.Repeat("a", maxFileSize)}, "1 MiB"},
	} {
		w := newWorld(t, files{userConfig: c.before})
		if err := SaveGrants(w.UserConfig, []Grant{good, c.grant}); err == nil || !strings.Contains(err.Error(), c.want) || w.config(t) != c.before {
			t.Errorf("%.40q: got %.200v, want %q", c.before, err, c.want)
		}
	}
}

func TestForgettingMakesNoFile(t *testing.T) {
	w := newWorld(t, nil)
	must(t, ForgetGrant(w.UserConfig, someGrants[0]))
	if entries, _ := os.ReadDir(w.top); len(entries) > 0 {
		t.Errorf("made %v", entries)
	}
}

func TestTwoProcessesLoseNoGrant(t *testing.T) {
	const each, fileVariable = 30, "TEST_GRANTS_FILE"
	if file := os.Getenv(fileVariable); file != "" {
		for i := range each {
			must(t, SaveGrants(file, []Grant{{"bash", GrantPrefix, strconv.Itoa(os.Getpid()) + " " + strconv.Itoa(i)}}))
		}
		return
	}
	w := newWorld(t, nil)
	var writers [2]*exec.Cmd
	for i := range writers {
		writers[i] = exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		writers[i].Env = append(os.Environ(), fileVariable+"="+w.UserConfig)
		must(t, writers[i].Start())
	}
	for _, writer := range writers {
		must(t, writer.Wait())
	}
	if got := len(w.load(t).Calls.Grants); got != len(writers)*each {
		t.Errorf("%d grants are left", got)
	}
}
