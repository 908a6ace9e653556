package policy

import (
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"supervisor/policies"
)

var someFolders = folders{home: "/home/nobody", vibeHome: "/home/nobody/.vibe"}

func loadText(t *testing.T, text string, inRoot bool) (*Policy, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "config.toml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(Sources{UserConfig: file, UserConfigInRoot: inRoot})
}

func own(list List) (values []string) {
	for _, entry := range list {
		if !entry.Preset {
			values = append(values, entry.Value+"@"+filepath.Base(entry.Origin))
		}
	}
	return values
}

// A start does not check the presets' values, so this does.
func TestPresetsPassTheChecksOfAUsersFile(t *testing.T) {
	err := fs.WalkDir(policies.Files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == hostGroupsFile {
			return err
		}
		data, _ := policies.Files.ReadFile(name)
		_, err = parse(source{path: name, standing: personal, isAgent: strings.HasPrefix(name, agentsFolder)}, data, someFolders)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range Presets() {
		p, err := Load(Sources{Policy: name})
		if err != nil || !slices.Contains(p.SecretNames.Values(), ".env") || (len(p.ReadOnly) > 0) != (name == "read-only") {
			t.Errorf("%s: %v, %+v", name, err, p)
		}
	}
}

func TestTheGeneratedDefaultIsCurrent(t *testing.T) {
	if _, err := loadText(t, "[paths]\nhidden = ['a']", false); err != nil {
		t.Fatal(err)
	}
	if parsed, err := ParseDefault(); err != nil || !reflect.DeepEqual(*parsed, parsedDefault) {
		t.Errorf("run make generate (%v)", err)
	}
}

func TestEverySpellingOfAFileMeansTheSame(t *testing.T) {
	for _, text := range []string{
		"[paths]\nhidden = [\"a\",\n \"~/b\"]\n",
		"\ufeff[paths]\r\nhidden = [\"a\",\r\n \"~/b\"]\r\n\r\n",
		"# note\npaths.hidden = ['a', # first\n '~/b', ]",
		"\npaths = { \"hidden\" = [\"\\u0061\",\n\"~/b\"] }",
	} {
		p, err := loadText(t, text, false)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		if got := own(p.Hidden); !slices.Equal(got, []string{"a@config.toml:2", "~/b@config.toml:3"}) {
			t.Errorf("%q: got %q", text, got)
		}
	}
}

func TestErrorsNameTheLineAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"\n[path]":                                `:2: unknown table "path" (did you mean "paths"?)`,
		"hidden = []":                             `:1: unknown key "hidden" (did you mean "paths.hidden"?)`,
		"[paths]\nHidden = []":                    `:2: unknown key "paths.Hidden" (did you mean "paths.hidden"?)`,
		"[env]\nread_only = true":                 `:2: unknown key "env.read_only" (did you mean "read_only"?)`,
		"[[paths]]":                               ":1: write [paths] with single brackets",
		"[paths]\nhidden = 'a'":                   ":2: paths.hidden must be a list of strings",
		"[paths]\nhidden = [['a']]":               ":2: paths.hidden must be a list of strings",
		"[paths]\nhidden = []\nhidden = []":       ":3: not valid TOML: key hidden is already defined",
		"read_only = 'true'":                      ":1: read_only must be true or false",
		"[paths]\nhidden = ['',]":                 ":2: \"\" in paths.hidden: it is empty",
		"[paths]\nhidden = ['*.pem']":             "secret_files.names",
		"[paths]\nhidden = ['a ']":                "ends with a space",
		"[paths]\nhidden = ['a\\b']":              "forward slashes",
		"[paths]\nhidden = ['../a']":              "inside its folder",
		"[paths]\nhidden = ['~other/a']":          `only "~/" is expanded`,
		"[paths]\nhidden = ['${HOME}/a']":         "without braces",
		"[paths]\nwritable = ['a']":               `must start with "/"`,
		"[secret_files]\nnames = ['**/.secret']":  `holds no "/"`,
		"[secret_files]\nnames = ['[a']":          "not a valid pattern",
		"[env]\npass = ['*']":                     "a variable's name",
		"[env]\nset = ['A']":                      "NAME=VALUE",
		"[git]\nsettable = ['a.b = <nothing>']":   "<nothing>",
		"extends = ['cii']":                       `:1: "cii" in extends: no preset is named "cii" (did you mean "ci"?)`,
		"\n\n[paths]\nhidden = [\u201ca\u201d]":   ":4: not valid TOML",
		"\xff\xfe[\x00":                           "save it as UTF-8",
		"a = " + strings.Repeat("[", 500_000):     "config.toml:1: ",
		"a = " + strings.Repeat("{a=", 200_000):   "config.toml:1: ",
		strings.Repeat("a.", maxKeys) + "a = 1":   "at most 10,000 keys",
		strings.Repeat("# long\n", maxFileSize/6): "at most 1 MiB",
	} {
		if _, err := loadText(t, text, false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %.200v, want %q", text, err, want)
		}
	}
}

func TestAConfigInTheWorkspaceOnlyTightens(t *testing.T) {
	const text = "read_only = true\n[paths]\nhidden = ['a']\nwritable = ['/b']\n[secret_files]\ntemplates = ['.env']\n[env]\npass = ['KEY']"
	for inRoot, wantWidened := range map[bool]int{false: 3, true: 0} {
		p, err := loadText(t, text, inRoot)
		if err != nil {
			t.Fatal(err)
		}
		widened := len(own(slices.Concat(p.Writable, p.Templates, p.PassEnv)))
		if widened != wantWidened || (len(p.Warnings) == 1) != inRoot || len(own(p.Hidden)) != 1 || len(p.ReadOnly) != 1 {
			t.Errorf("in a root: %v: %d widened, warnings %q", inRoot, widened, p.Warnings)
		}
	}
}

func TestABrokenConfigIsNotAnAbsentOne(t *testing.T) {
	for _, link := range []string{userConfig, "home/.config/supervisor", "home/.config", "home/.vibe", "home/.vibe/agents", "shop/.supervisor"} {
		w := newWorld(t, nil)
		w.load(t)
		must(t, os.MkdirAll(filepath.Dir(w.path(link)), 0o700))
		must(t, os.Symlink(w.path("dotfiles"), w.path(link)))
		if _, err := Load(w.Sources); err == nil {
			t.Errorf("a dangling link at %s was taken for no config", link)
		}
		if link != userConfig {
			must(t, os.Mkdir(w.path("dotfiles"), 0o700))
			w.load(t)
		}
	}
}
