package recap

import (
	"io/fs"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"pgregory.net/rapid"

	"supervisor/internal/audit"
	"supervisor/internal/pathguard"
	"supervisor/internal/policy"
	"supervisor/internal/text"
	"supervisor/test/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m) }

func testHost() Host {
	return Host{
		Type: func(name string) (fs.FileMode, bool) {
			kind, exists := map[string]fs.FileMode{"/data/out": fs.ModeDir, "/home": fs.ModeDir, "/mail": fs.ModeDir, "/notes/todo": 0}[name]
			return kind, exists
		},
		IsSecret: func(name string) bool { return path.Base(name) == ".env" },
		MayWrite: func(folder string) bool { return folder != "/home/me" },
	}
}

func refused(refusals ...audit.Refusal) []*audit.Session {
	return []*audit.Session{{ID: "0123456789", Command: "run", Workdir: "/home/me/work", Refusals: refusals}}
}

func TestASuggestionOpensOnlyWhatWasRefused(t *testing.T) {
	r := func(op, target, rule string) audit.Refusal { return audit.Refusal{Op: op, Path: target, Rule: rule} }
	got := Suggest(refused(
		r("read", "/home/me/lib/a.h", "outside"), r("read", "/home/me/lib/a.h", "outside"), r("read", "/data/out/x", "outside"),
		r("create", "/data/out/y", "outside"), r("write", "/data/out", "outside"), r("create", "/data/out/deep/z", "outside"),
		r("connect to", "api.example.com:443", "host"), r("read", "/home/me/work/.env", "secret-file"), r("create", "/notes/todo", "outside"),

		r("read", "/mail", "outside"), r("read", "/other/.env", "outside"), r("create", "/other/.env", "outside"),
		audit.Refusal{Op: "connect to", Path: "own.example.com:443", Rule: "host", Server: "one"},
		r("read", "/home", "outside"), r("create", "/home/me/note", "outside"), r("write", "/usr/bin/git", "read-only"),
		r("read", "/home/me/.ssh/key", "hidden"), r("write", "/home/me/work/.env", "secret-file"), r("read", "/home/me/work/.env.*", "secret-file"),
		r("create", "/home/me/work/.git/hooks/pre-push", "git-hook"), r("connect to", "192.0.2.7:80", "address"),
		r("connect to", "localhost:5432", "host"), r("connect to", "bad.example.com:443", "denied-host"),
		r("connect to", "/run/x.sock", "outside"), r("read", "/srv/$HOME", "outside"), r("call", "bash", "permission"),
	), testHost())
	if len(got.Left) != 17 {
		t.Errorf("left closed: %+v", got.Left)
	}
	got.Left = nil
	want := &Suggestion{Readable: []string{"/home/me/lib/a.h"}, Writable: []string{"/data/out", "/notes/todo"}, StandIns: []string{".env"}, Hosts: []string{"api.example.com:443"}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func hostileName() *rapid.Generator[string] {
	parts := []string{"a", "é", " ", "\n", "\r", "\"", "'", "`", "|", "\\", "]", "[x](y)", "<img>", "#", "\x1b[2J", "\xff", "\u202e", "\nwritable = [\"/\"]\n", "$X", "*"}
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 5), func(p []string) string { return "/srv/" + strings.Join(p, "") })
}

func TestNoNameChangesTheMeaningOfASuggestion(t *testing.T) {
	file := t.TempDir() + "/policy.toml"
	rapid.Check(t, func(t *rapid.T) {
		name := hostileName().Draw(t, "name")
		s := Suggest(refused(audit.Refusal{Op: "read", Path: name, Rule: "outside"}), testHost())
		written := s.TOML(name, "/home/me")
		var parsed map[string]map[string][]string
		if err := toml.Unmarshal([]byte(written), &parsed); err != nil {
			t.Fatal(err)
		}
		if len(s.Left) == 1 && len(parsed) > 0 || len(s.Left) == 0 && !reflect.DeepEqual(parsed, map[string]map[string][]string{"paths": {"readable": {name}}}) {
			t.Fatalf("%q gives\n%s", name, written)
		}
		if err := os.WriteFile(file, []byte(written), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := policy.Load(policy.Sources{Policy: file}); err != nil {
			t.Fatal(err)
		}
	})
}

func TestNamesStayCodeInASummary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := hostileName().Draw(t, "name")
		changes := &Changes{Files: []Change{{Path: name, Kind: "new", Review: "it is executable"}}}
		page := Summary(refused(audit.Refusal{Op: "read", Path: name, Rule: "outside"}), changes, "/work")
		lines := strings.Split(page, "\n")
		if len(lines) != 12 || strings.Count(page, "`") != 8 || strings.Count(page, "|") != 27 || text.Safe(strings.Join(lines, "")) != strings.Join(lines, "") {
			t.Fatalf("%q gives\n%s", name, page)
		}
	})
}

func TestMarks(t *testing.T) {
	table, err := loadMarks()
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range table {
		for _, pattern := range m.Names {
			if _, err := path.Match(pattern, ""); err != nil || strings.ContainsAny(pattern[:1], `?[\`) {
				t.Errorf("%s: %v", pattern, err)
			}
		}
	}
	for name, want := range map[string]struct{ why, bulk string }{
		"src/main.go": {}, "docs/Makefile.txt": {}, "my.github/workflows/x.yml": {},
		"sub/makefile":                      {"build tool", ""},
		".GitHub/Workflows/ci.yml":          {"CI service", ""},
		"İ/Node_Modules/a/node_modules/b/c": {"installed packages", "İ/Node_Modules"},
		".git/objects/ab/cd":                {"", ".git"},
		".git/rebase-merge/git-rebase-todo": {"exec lines", ""},
	} {
		if why, bulk := table.find(name); !strings.Contains(why, want.why) || (why == "") != (want.why == "") || bulk != want.bulk {
			t.Errorf("%s: %q, %q", name, why, bulk)
		}
	}
}

func TestAMovedFolderIsListedWhicheverRenameWasNotedLast(t *testing.T) {
	folder := t.TempDir()
	if err := os.WriteFile(folder+"/ci.yml", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	in, out := pathguard.Touch{Deed: pathguard.MovedIn, Path: folder}, pathguard.Touch{Deed: pathguard.Removed, Path: folder}
	for _, touches := range [][]pathguard.Touch{{out, in}, {in, out}} {
		all := newOutcomes()
		all.add(touches)
		if all.spread(nil); all.byPath[folder+"/ci.yml"].last != pathguard.Made {
			t.Errorf("%v gives %v", touches, all.byPath)
		}
	}
}

// The log ends a list of roots that is too long with a count.
func TestOutermostTakesANameThatIsNoPath(t *testing.T) {
	if got := outermost([]string{"/a/b", "[+3]", "/a"}); !slices.Equal(got, []string{"/a", "[+3]"}) {
		t.Errorf("got %q", got)
	}
}

func TestPick(t *testing.T) {
	all := []*audit.Session{
		{ID: "aa1", Command: "run", Workdir: "/w/a"}, {ID: "aa2", Command: "serve", Workdir: "/w/a"},
		{ID: "cc", Command: "server", Workdir: "/w/a"}, {ID: "bb", Command: "run", Workdir: "/w/ab"},
	}
	for _, c := range []struct{ wanted, folder, want string }{
		{"", "/w/a", "aa2"}, {"", "/w/a/sub", "aa2"}, {All, "/w/a", "aa1 aa2 cc"}, {"BB", "/w/a", "bb"}, {All, "/x", ""},
		{"", "/x", "no run in /x"}, {"aa", "/", "2 sessions"}, {"zz", "/", "no such session"},
	} {
		picked, err := Pick(all, c.wanted, c.folder)
		var names []string
		for _, s := range picked {
			names = append(names, s.ID)
		}
		if err != nil && !strings.Contains(err.Error(), c.want) || err == nil && strings.Join(names, " ") != c.want {
			t.Errorf("%+v: %v, %v", c, names, err)
		}
	}
}
