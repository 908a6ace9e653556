package filetools

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func sampleTree() tree {
	files := tree{}
	for _, dir := range []string{"", "a/", "b/", "a/a/", "a/b/", "b/a/", "a/b/a/"} {
		for _, name := range []string{"ab", "a.c", "c", "B", "c ", "#c", "!c", "]", "-", "é", "*"} {
			files[dir+name] = ""
		}
	}
	return files
}

func git(t failer, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", args...)
	cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "PATH=" + os.Getenv("PATH")}
	out, err := cmd.Output()
	check(t, err)
	return string(out)
}

func listAll(t *testing.T, tools *Tools, path string) string {
	t.Helper()
	r, err := tools.Glob(t.Context(), GlobArgs{Pattern: "**/[a-z]", Path: path})
	check(t, err)
	return strings.Join(strings.Fields(r.Matches), " ")
}

func TestIgnoreAgreesWithGit(t *testing.T) {
	tools := workspace(t, sampleTree())
	git(t, "init", "--quiet")
	// Some versions of git read "a**/b" as "a" and "**/b", against their manual.
	disputed := regexp.MustCompile(`^[^*?[\\]*[^*?[\\/]\*\*`)
	body := joined(4, "a", "b", "c", "/", "/", "*", "*", "**/", "/**", "?", ".c", "é", " ", `\ `, `\`, `\*`, `\/`, "#", "!", "\r",
		"[a-c]", "[!a]", "[^b-]", "[]]", "[c-a]", "[a/]", "[[:upper:]]", "[[:punct:]c]", "[[:no:]]", "[[:]", `[\]-b]`, "[", "]", "-",
	).Filter(func(s string) bool { return !disputed.MatchString(s) })
	line := rapid.Custom(func(t *rapid.T) string { return joined(1, "!").Draw(t, "not") + body.Draw(t, "body") })
	rapid.Check(t, func(t *rapid.T) {
		for _, path := range []string{".git/info/exclude", ".gitignore", "a/.gitignore", "a/b/.gitignore"} {
			put(t, tree{path: strings.Join(rapid.SliceOfN(line, 0, 4).Draw(t, path), "\n")})
		}
		want := strings.ReplaceAll(git(t, "ls-files", "-z", "--others", "--exclude-standard"), "\x00", "\n")
		r, err := tools.Glob(t.Context(), GlobArgs{Pattern: "**"})
		check(t, err)
		equal(t, r.Matches, want)

		if below := regexp.MustCompile(`(?m)^a/b/.*\n`).FindAllString(want, -1); below != nil {
			r, err := tools.Glob(t.Context(), GlobArgs{Pattern: "**", Path: "a/b"})
			check(t, err)
			equal(t, r.Matches, strings.Join(below, ""))
		}
	})
}

func TestIgnoreSources(t *testing.T) {
	tools := workspace(t, tree{
		".gitignore": "a\nb\n", ".ignore": "!b\nc\nd\n", ".vibeignore": "!d\n", "plain/.gitignore": "!c\n",
		"plain/a": "", "plain/b": "", "plain/c": "", "plain/d": "",
		"repo/.git/info/exclude": "x\n", "repo/.git/worktrees/w/commondir": "../..\n", "repo/sub/a": "", "repo/sub/c": "", "repo/sub/x": "",
		"tree/.git": "gitdir: ../repo/.git/worktrees/w\n", "tree/x": "", "tree/y": "",
	})
	equal(t, listAll(t, tools, "."), "plain/b plain/d repo/sub/a tree/y")
	equal(t, listAll(t, tools, "plain"), "plain/b plain/d")
	equal(t, listAll(t, tools, "repo/sub"), "repo/sub/a repo/sub/c")
}

func TestHostileRulesTerminate(t *testing.T) {
	rules := parseIgnore(strings.Repeat("*a", 100) + "b*\n" + strings.Repeat("**/*/", 50) + "b")
	names := strings.Fields(strings.Repeat(strings.Repeat("a", 255)+" ", 100))
	for _, r := range rules {
		equal(t, r.matches(names, false), false)
	}
}

func FuzzParseIgnore(f *testing.F) {
	f.Add("# c\n!/a/**/[[:alpha:]-z]?\\ \r\n**\\/x/\n[", "a/b")
	f.Fuzz(func(t *testing.T, content, path string) {
		names := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
		if len(names) == 0 {
			return
		}
		for _, r := range parseIgnore(content) {
			if r.matches(names, false) && !r.matches(names, true) {
				t.Fatalf("%+v matches a file but not a directory", r)
			}
		}
	})
}
