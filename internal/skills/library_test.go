package skills

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"supervisor/internal/pathguard"
)

const secret = "made-up-secret"

// world is a home and a project beside it. Its methods take paths relative to both.
type world struct {
	*testing.T
	top string
}

func newWorld(t *testing.T) world {
	top, err := filepath.EvalSymlinks(t.TempDir())
	w := world{t, top}
	w.must(err)
	w.write("home/.ssh/key", secret)
	w.write("project/.env", secret)
	return w
}

func (w world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// at also makes the folders above.
func (w world) at(name string) string {
	file := path.Join(w.top, name)
	w.must(os.MkdirAll(path.Dir(file), 0o700))
	return file
}

func (w world) write(name, content string) { w.must(os.WriteFile(w.at(name), []byte(content), 0o600)) }
func (w world) link(name, target string)   { w.must(os.Symlink(target, w.at(name))) }

func (w world) skill(folder, description string) {
	w.write(folder+"/SKILL.md", "\uFEFF---\r\nname: "+path.Base(folder)+"\r\ndescription: "+description+"\r\n---\r\nBody\r\n")
}

func (w world) load() (*Library, []string) {
	return Load([]Folder{{w.at("project/skills"), w.at("project")}, {Path: w.at("home/skills")}}, pathguard.Spec{
		Areas: []pathguard.Area{{Path: w.at("project"), Zone: pathguard.Root}, {Path: w.at("home"), Zone: pathguard.Private}},
		Anchors: []pathguard.Anchor{
			{Path: w.at("home/.ssh"), Mark: pathguard.Hidden}, {Path: w.top + "/project/skills/a/private", Mark: pathguard.Hidden},
		},
		Tops:        []string{w.at("project")},
		SecretNames: []pathguard.Pattern{{Text: ".env*"}}, Templates: []pathguard.Pattern{{Text: ".env.example"}},
		LineTokenFiles: []pathguard.Pattern{{Text: ".npmrc"}},
	})
}

func TestLoad(t *testing.T) {
	for name, c := range map[string]struct {
		arrange         func(w world)
		served, warning string
	}{
		"nothing": {func(world) {}, "", ""},
		"the earlier wins": {func(w world) {
			w.skill("project/skills/b", "project")
			w.skill("home/skills/b", "user")
			w.skill("home/skills/a", "user")
			w.write("home/skills/README.md", "")
			w.write("home/skills/.git/HEAD", "")
		}, "a=user b=project", ""},
		"one is bad":   {func(w world) { w.skill("home/skills/a", "x: y"); w.skill("home/skills/b", "d") }, "b=d", "a/SKILL.md: skipped: yaml: line 3"},
		"no manifest":  {func(w world) { w.write("home/skills/a/skill.md", "") }, "", "letter case"},
		"for people":   {func(w world) { w.skill("home/skills/a", "d\ndisable-model-invocation: true") }, "", ""},
		"an escape":    {func(w world) { w.skill("home/skills/a", `"\e[2J"`) }, `a=\x1b[2J`, ""},
		"long":         {func(w world) { w.skill("home/skills/a", strings.Repeat("é", 2000)) }, "a=" + strings.Repeat("é", maxDescription), "is cut"},
		"another name": {func(w world) { w.skill("dots/b", "d"); w.link("home/skills/a", "../../dots/b") }, "b=d", "served as"},
		"a FIFO":       {func(w world) { w.must(unix.Mkfifo(w.at("project/skills/a/SKILL.md"), 0o600)) }, "", "not a regular file"},
		"no folder":    {func(w world) { w.must(unix.Mkfifo(w.at("project/skills"), 0o600)) }, "", "not a folder"},
		"a dead link":  {func(w world) { w.link("home/skills", "gone") }, "", "no such file"},

		"the user's folder is a link":  {func(w world) { w.skill("dots/a", "d"); w.link("home/skills", w.at("dots")) }, "a=d", ""},
		"the user's skill is a link":   {func(w world) { w.skill("dots/a", "d"); w.link("home/skills/a", w.at("dots/a")) }, "a=d", ""},
		"the project's folder leaves":  {func(w world) { w.skill("dots/a", "d"); w.link("project/skills", w.at("dots")) }, "", "out of its project"},
		"the project's skill leaves":   {func(w world) { w.skill("dots/a", "d"); w.link("project/skills/a", "../../dots/a") }, "", "out of its project"},
		"the project's link stays":     {func(w world) { w.skill("project/x/a", "d"); w.link("project/skills", "x") }, "a=d", ""},
		"the user's into the project":  {func(w world) { w.skill("project/a", "d"); w.link("home/skills/a", "../../project/a") }, "a=d", ""},
		"the user's into a hidden one": {func(w world) { w.skill("home/.ssh/a", "d"); w.link("home/skills", ".ssh") }, "", "hidden"},
		"the user's through the project": {func(w world) {
			w.skill("dots/a", "d")
			w.link("project/a", "../dots/a")
			w.link("home/skills/a", "../../project/a")
		}, "", "the jail can change it"},
		"the manifest leaves": {func(w world) {
			w.skill("dots/a", "d")
			w.link("project/skills/a/SKILL.md", w.at("dots/a/SKILL.md"))
		}, "", "out of the skill's folder"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c.arrange(w)
			l, warnings := w.load()
			var served []string
			for _, s := range l.Skills() {
				served = append(served, s.Name+"="+s.Description)
			}
			if strings.Join(served, " ") != c.served || len(warnings) != min(len(c.warning), 1) || !strings.Contains(strings.Join(warnings, ""), c.warning) {
				t.Errorf("got %q, %q; want %q, %q", served, warnings, c.served, c.warning)
			}
		})
	}
}

func TestRead(t *testing.T) {
	const a = "project/skills/a/"
	w := newWorld(t)
	w.skill(a, "d")
	w.skill("home/skills/b", "d")
	for _, name := range []string{"docs/x.md", ".env.example"} {
		w.write(a+name, "text")
	}
	for _, name := range []string{".env", "docs/.ENV.local", ".npmrc", "private/x", ".git/config", "values", "docs/values"} {
		w.write(a+name, secret)
	}
	w.write(a+"image", "\x89PNG\x00")
	w.write(a+"large", strings.Repeat("x", maxFileBytes+1))
	for name, target := range map[string]string{
		"inside": "docs/x.md", "folder": "docs", "to-secret": ".env", "to-private": "private/x", ".env.local": "values", "docs/.env": "x.md",
		"out": w.at("home/.ssh/key"), "up": "../../.env", "other": "../../../home/skills/b", "loop": "loop",
	} {
		w.link(a+name, target)
	}
	w.link("project/.env.local", "skills/a/docs/values")
	w.must(os.Link(w.at("home/.ssh/key"), w.at(a+"hard")))
	w.must(unix.Mkfifo(w.at(a+"fifo"), 0o600))
	l, _ := w.load()

	d, err := l.Read("a", "")
	if want := []string{".env.example", "docs/x.md", "image", "inside", "large"}; err != nil || d.Text != "Body\n" || !slices.Equal(d.Files, want) || d.MoreFiles {
		t.Errorf("got %+v, %v", d, err)
	}
	for _, file := range []string{"docs/x.md", "./docs/../docs/x.md", "inside", "folder/x.md", ".env.example"} {
		if d, err := l.Read("a", file); err != nil || d.Text != "text" {
			t.Errorf("%s: %+v, %v", file, d, err)
		}
	}
	for cause, files := range map[string][]string{
		"secret-file": {".env", "docs/.ENV.local", "to-secret", "values", "docs/values", "docs/.env"},
		"hidden":      {"private/x", "to-private"},
		"tokens":      {".npmrc", ".git/config"},
		"leads out":   {"out", "up", "../../.env", w.at("home/.ssh/key"), "other/SKILL.md"},
		"hard link":   {"hard"},
		"regular":     {"fifo", "docs", "."},
		"UTF-8":       {"image"},
		"split it":    {"large"},
		"no such":     {"missing"},
		"too many":    {"loop"},
	} {
		for _, file := range files {
			if d, err := l.Read("a", file); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("%s: got %.40q, %v; want %q", file, d.Text, err, cause)
			}
		}
	}
	if _, err := l.Read("A", ""); err == nil || !strings.Contains(err.Error(), `did you mean "a"`) {
		t.Errorf("got %v", err)
	}
}

func TestFolderThatBecomesALink(t *testing.T) {
	w := newWorld(t)
	w.skill("project/skills/a", "d")
	w.write("elsewhere/key", secret)
	l, _ := w.load()
	w.must(os.RemoveAll(w.at("project/skills/a")))
	w.link("project/skills/a", w.at("elsewhere"))
	if d, err := l.Read("a", "key"); err == nil {
		t.Errorf("got %+v", d)
	}
	w.must(os.Remove(w.at("project/skills/a")))
	w.write("project/skills/a/key", "new")
	if d, err := l.Read("a", "key"); err != nil || d.Text != "new" {
		t.Errorf("a folder that was made anew: %+v, %v", d, err)
	}
}

func TestFileThatKeepsChanging(t *testing.T) {
	w := newWorld(t)
	w.skill("project/skills/a", "d")
	l, _ := w.load()
	file, next, key := w.at("project/skills/a/f"), w.at("project/next"), w.at("home/.ssh/key")
	var stop atomic.Bool
	var changer sync.WaitGroup
	changer.Go(func() {
		for i := 0; !stop.Load(); i++ {
			switch i % 3 {
			case 0:
				_ = os.Symlink(key, next)
			case 1:
				_ = os.Link(key, next)
			default:
				_ = os.WriteFile(next, []byte("text"), 0o600)
			}
			_ = os.Rename(next, file)
		}
	})
	defer changer.Wait()
	defer stop.Store(true)
	for tries, served := 0, false; tries < 20_000 || !served; tries++ {
		d, err := l.Read("a", "f")
		if served = served || err == nil; d.Text == secret || tries > 5_000_000 {
			t.Fatalf("try %d: %q, %v", tries, d.Text, err)
		}
	}
}

func TestLimits(t *testing.T) {
	w := newWorld(t)
	for i := range maxSkills + 2*maxWarnings {
		w.skill(fmt.Sprintf("home/skills/s%03d", i), "d")
		w.write(fmt.Sprintf("home/skills/s000/deep/%0100d", i), "")
	}
	w.write("home/skills/s000/top", "")
	l, warnings := w.load()
	if len(l.Skills()) != maxSkills || len(warnings) != maxWarnings+1 {
		t.Errorf("%d skills, %d warnings", len(l.Skills()), len(warnings))
	}
	if d, err := l.Read("s000", ""); err != nil || !d.MoreFiles || !slices.Contains(d.Files, "top") || len(strings.Join(d.Files, "")) > maxListBytes {
		t.Errorf("%d files, more: %v, %v", len(d.Files), d.MoreFiles, err)
	}
}
