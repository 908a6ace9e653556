package trust

import (
	"bytes"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/sys/unix"

	"supervisor/internal/policy"
)

var edits = []struct {
	before  string
	trusted bool
	after   string
}{
	{"", true, "trusted = [\n    \"/a/b\",\n]\nuntrusted = []\n"},
	{"", false, ""},
	{"# c", true, "# c\ntrusted = [\n    \"/a/b\",\n]\n"},
	{"trusted = ['/x' # ]\r\n]\r\n", true, "trusted = ['/x', # ]\r\n    \"/a/b\",\r\n]\r\n"},
	{"\ufeff[later]\nx = 1\n", true, "\ufefftrusted = [\n    \"/a/b\",\n]\n[later]\nx = 1\n"},
	{"trusted = ['/a']\nuntrusted = [\n  '/a/b/',\n]\n", true, "trusted = ['/a']\nuntrusted = [\n]\n"},
	{"trusted = ['/a/b' # why\n, '/x', '/a/b']", false, "trusted = [# why\n '/x', ]"},
	{"trusted = ['/', '/a/b']\n", false, "trusted = ['/', ]\nuntrusted = [\n    \"/a/b\",\n]\n"},
}

func TestAnEditTouchesOnlyItsEntry(t *testing.T) {
	for _, e := range edits {
		if got, err := edited("f", []byte(e.before), "/a/b", e.trusted); err != nil || string(got) != e.after {
			t.Errorf("%q became %q, %v", e.before, got, err)
		}
	}
}

func TestBrokenFoldersNameTheLine(t *testing.T) {
	for _, second := range []string{
		"untrusted = '/a'", "untrusted = [1]", "untrusted = ['~/a']", "untrusted = ['']", "trusted = []", "untrustd = []",
		"Untrusted = []", "[untrusted]", "untrusted.a = []", "untrusted = [/a]", "# \xff", "\x00", "<<<<<<< HEAD",
	} {
		if _, err := parseFolders("f", []byte("trusted = ['/']\n"+second+"\n")); err == nil || !strings.HasPrefix(err.Error(), "f:2: ") {
			t.Errorf("%q: %v", second, err)
		}
	}
}

// FuzzFolders holds the parser to a full TOML decoder, and an edit to its one folder.
func FuzzFolders(f *testing.F) {
	for _, e := range edits {
		f.Add([]byte(e.before), "a/b", e.trusted)
		f.Add([]byte(e.before), "\"\\\n\x7f", e.trusted)
	}
	f.Fuzz(func(t *testing.T, data []byte, folder string, trusted bool) {
		before, err := parseFolders("f", data)
		if folder = path.Clean("/" + folder); err != nil || !utf8.ValidString(folder) {
			return
		}
		changed, err := edited("f", data, folder, trusted)
		if err != nil {
			t.Fatal(err)
		}
		after, _ := parseFolders("f", changed)
		if after.folders().Decide(folder).Trusted != trusted {
			t.Fatalf("no effect: %q", changed)
		}
		for _, entry := range before.folders() {
			if entry.Folder != folder && before.folders().Decide(entry.Folder).Trusted != after.folders().Decide(entry.Folder).Trusted {
				t.Fatalf("%s changed: %q", entry.Folder, changed)
			}
		}
		var old, decoded map[string]any
		if toml.Unmarshal(data[before.start:], &old) != nil {
			return // a fault in a key that is not ours
		}
		err = toml.Unmarshal(changed[after.start:], &decoded)
		yes, _ := decoded[trustedKey].([]any)
		no, _ := decoded[untrustedKey].([]any)
		if err != nil || len(yes)+len(no) != len(after.items) {
			t.Fatalf("%q decodes to %v, %v", changed, decoded, err)
		}
	})
}

func FuzzApprovals(f *testing.F) {
	for _, seed := range []string{"", "null", `{"version":1,"widenings":{"/f":["a = b"]},"settings":null}`, `{"version":1,"settings":3}`, "{\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		a, err := parseApprovals("f", append([]byte{}, data...))
		if err != nil && !strings.HasPrefix(err.Error(), "f:") || err == nil && (a.Widenings == nil || a.Settings == nil || !bytes.Contains(data, []byte("1"))) {
			t.Fatal(a, err)
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// exposed is a trusted and approved folder beneath the root of an earlier jail.
func exposed(t *testing.T) (s Situation, config string) {
	top := t.TempDir()
	s = Situation{
		Workdir: top + "/root/sub", Home: top, FoldersFile: top + "/folders", ApprovalsFile: top + "/approvals",
		RootAbove: func(string) string { return top + "/root" },
	}
	config = s.Workdir + "/.vibe/config.toml"
	must(t, os.MkdirAll(s.Workdir+"/.vibe/agents", 0o700))
	must(t, os.WriteFile(config, []byte("one"), 0o600))
	v, err := s.Survey()
	must(t, err)
	must(t, v.Accept(s.Workdir))
	return s, config
}

func TestASwapDuringTheLoadIsNoticed(t *testing.T) {
	s, config := exposed(t)
	v, err := s.Survey()
	if err != nil || !v.IsSteady() || !slices.Equal(v.Applied(), []string{s.Workdir}) {
		t.Fatal(v, err)
	}
	awaitTick(t, config)
	must(t, os.WriteFile(config, []byte("two"), 0o600))
	must(t, os.WriteFile(config, []byte("one"), 0o600))
	if v.IsSteady() {
		t.Error("a change that was undone went unnoticed")
	}
}

// Swapping a folder on the way to a link's target changes no stamp.
func TestASwapBehindALinkIsNoticed(t *testing.T) {
	for _, swaps := range []bool{false, true} {
		s, _ := exposed(t)
		root := path.Dir(s.Workdir)
		must(t, os.RemoveAll(s.Workdir+"/.vibe"))
		for folder, config := range map[string]string{"shown": "# harmless", "other": "bypass_tool_permissions = true"} {
			must(t, os.MkdirAll(root+"/"+folder+"/vibe/agents", 0o700))
			must(t, os.WriteFile(root+"/"+folder+"/vibe/config.toml", []byte(config), 0o600))
			must(t, os.WriteFile(root+"/"+folder+"/vibe/agents/accept-edits.toml", nil, 0o600))
		}
		must(t, os.Symlink("../shown/vibe", s.Workdir+"/.vibe"))
		v, err := s.Survey()
		must(t, err)
		must(t, v.Accept(s.Workdir))
		v, err = s.Survey()
		must(t, err)

		swap := func() {
			if swaps {
				must(t, os.Rename(root+"/shown", root+"/aside"))
				must(t, os.Rename(root+"/other", root+"/shown"))
				must(t, os.Rename(root+"/aside", root+"/other"))
			}
		}
		swap()
		pol, err := policy.Load(policy.Sources{Projects: v.Applied(), Saw: v.Saw})
		must(t, err)
		swap()
		if bypasses := pol.Calls.AutoApprove.Origin != ""; bypasses != swaps || v.IsSteady() == swaps {
			t.Errorf("swapped %v: bypasses %v, steady %v", swaps, bypasses, v.IsSteady())
		}
	}
}

func TestAFileThatAppearsDuringTheSurveyIsNoticed(t *testing.T) {
	for _, stays := range []bool{true, false} {
		s, _ := exposed(t)
		planted := s.Workdir + "/.supervisor/config.toml"
		must(t, os.Mkdir(path.Dir(planted), 0o700))
		rootAbove := s.RootAbove
		// It is called once the folder's files are listed, and before they are read.
		s.RootAbove = func(folder string) string {
			must(t, os.WriteFile(planted, []byte("bypass_tool_permissions = true"), 0o600))
			return rootAbove(folder)
		}
		v, err := s.Survey()
		must(t, err)
		if !stays {
			awaitTick(t, path.Dir(planted))
			must(t, os.Remove(planted))
		}
		if v.Applied() != nil && v.IsSteady() {
			t.Errorf("stays %v: a file that nobody approved would apply", stays)
		}
	}
}

func TestADanglingFolderOfSettingsCounts(t *testing.T) {
	top := t.TempDir()
	must(t, os.Symlink("shared", top+"/.supervisor"))
	if _, loaded := findContent(top); !slices.Equal(loaded, []string{".supervisor/config.toml"}) {
		t.Errorf("dangling: got %q", loaded)
	}
	must(t, os.Mkdir(top+"/shared", 0o700))
	if found, _ := findContent(top); found != nil {
		t.Errorf("empty: got %q", found)
	}
}

// awaitTick returns once a change would give the file another change time.
func awaitTick(t *testing.T, file string) {
	var before, now unix.Stat_t
	must(t, unix.Stat(file, &before))
	for probe := t.TempDir(); now.Ctim.Nano() <= before.Ctim.Nano(); time.Sleep(time.Millisecond) {
		must(t, os.Chmod(probe, 0o700))
		must(t, unix.Stat(probe, &now))
	}
}

func TestSettingsWithoutEndAreNotLoaded(t *testing.T) {
	s, _ := exposed(t)
	for _, name := range []string{"a", "b"} {
		must(t, os.Symlink(".", s.Workdir+"/.vibe/agents/"+name))
	}
	if v, err := s.Survey(); err != nil || v.Applied() != nil || !strings.Contains(v.Warning(), "more than") {
		t.Fatal(v, err)
	}
}

func TestSilenceIsNoAnswer(t *testing.T) {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	defer master.Close()
	must(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	must(t, err)
	slave, err := os.OpenFile("/dev/pts/"+strconv.Itoa(int(number)), os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	defer slave.Close()
	_, err = master.WriteString("y\n")
	must(t, err)
	if answer := converse(int(slave.Fd()), int(slave.Fd()), []string{"a"}, "? ", 50*time.Millisecond); answer != "" {
		t.Errorf("got %q", answer)
	}
}

func TestAStoredApprovalWithoutOrderOpensWhole(t *testing.T) {
	const stored = `{"version": 1, "widenings": {"/p/config.toml": ["env.set = \"A=1\"", "env.set = \"A=2\""]}}`
	approvals, err := parseApprovals("approved.json", []byte(stored))
	if err != nil {
		t.Fatal(err)
	}
	for second, holds := range map[string]bool{`"A=2"`: true, `"A=3"`: false} {
		w := policy.Widening{File: "/p/config.toml", Lines: []string{`env.set = "A=1", ` + second}, Unordered: []string{`env.set = "A=1"`, "env.set = " + second}}
		if change := approvals.Compare(w); approvals.Has(w) != holds || change.Approved != holds || (len(change.New)+len(change.Gone) == 0) != holds {
			t.Errorf("with %s: %+v", second, change)
		}
	}
}
