package filetools

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/bmatcuk/doublestar/v4"
	"pgregory.net/rapid"
)

func TestGlob(t *testing.T) {
	tools := workspace(t, tree{".gitignore": "out/\n", "a.go": "", "a/b.go": "", "a/c/d.go": "", "a-b/e.txt": "", "out/f.go": ""})
	for _, c := range []struct {
		args GlobArgs
		want string
	}{
		{GlobArgs{Pattern: "*.go"}, "a.go"},
		{GlobArgs{Pattern: "./**/*.{go,txt}"}, "a-b/e.txt a.go a/b.go a/c/d.go"},
		{GlobArgs{Pattern: "**/"}, "a-b/ a/ a/c/"},
		{GlobArgs{Pattern: "a/c/"}, "a/c/"},
		{GlobArgs{Pattern: "a*/**"}, "a-b/e.txt a/b.go a/c/d.go"},
		{GlobArgs{Pattern: "{a/c,a-b}/*"}, "a-b/e.txt a/c/d.go"},
		{GlobArgs{Pattern: "c/*", Path: "a"}, "a/c/d.go"},
		{GlobArgs{Pattern: "~/a/*", Path: "out"}, "~/a/b.go"},
		{GlobArgs{Pattern: "out/*"}, "out/f.go"},
		{GlobArgs{Pattern: "**/f.go"}, ""},
		{GlobArgs{Pattern: "**/f.go", UseDefaultIgnore: new(false)}, "out/f.go"},
		{GlobArgs{Pattern: "absent/*"}, ""},
		{GlobArgs{Pattern: "**/*.go", MaxMatches: 2}, "a.go a/b.go"},
	} {
		r, err := tools.Glob(t.Context(), c.args)
		check(t, err)
		equal(t, strings.Join(strings.Fields(r.Matches), " "), c.want)
		equal(t, r.WasTruncated, c.args.MaxMatches > 0)
	}
}

func TestGlobDoesNotDescendNeedlessly(t *testing.T) {
	tools := workspace(t, tree{strings.Repeat("d/", maxDepth+1) + "f": ""})
	for pattern, unreadable := range map[string]int{"*/*/f": 0, "{x,y}/**": 0, "**/f": 1} {
		r, err := tools.Glob(t.Context(), GlobArgs{Pattern: pattern})
		check(t, err)
		equal(t, r.Unreadable, unreadable)
	}
}

func TestGlobAgreesWithDoublestar(t *testing.T) {
	files := sampleTree()
	tools := workspace(t, files)
	part := rapid.SampledFrom([]string{"a", "b", "*", "?", "a*", "[ab]", "{a,ab}", "{a/b,{b,a.c}}", "**/*", "**/a"})
	rapid.Check(t, func(t *rapid.T) {
		pattern := strings.Join(rapid.SliceOfN(part, 1, 3).Draw(t, "parts"), "/")
		want := ""
		for _, path := range slices.Sorted(maps.Keys(files)) {
			if doublestar.MatchUnvalidated(pattern, path) {
				want += path + "\n"
			}
		}
		r, err := tools.Glob(t.Context(), GlobArgs{Pattern: pattern})
		check(t, err)
		equal(t, r.Matches, want)
	})
}

func FuzzGlob(f *testing.F) {
	f.Add(`a/{b,[{,]\}}/**/`)
	f.Fuzz(func(_ *testing.T, pattern string) {
		pattern = GlobArgs{Pattern: pattern}.Rooted().Pattern
		if glob, err := parseGlob(pattern, true); err == nil {
			glob.matches([]string{"a", "é"}, false)
			glob.reachesBelow([]string{"a", "b"})
		}
	})
}
