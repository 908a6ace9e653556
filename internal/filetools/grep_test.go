package filetools

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"supervisor/internal/bom"
)

func TestGrep(t *testing.T) {
	tools := workspace(t, tree{
		".gitignore": "*.log\n", ".git/config": "word", ".hidden": "word\n", "a.go": bom.Mark + "Word\r\nw.rd\n", "a/b.txt": "x\nword",
		"binary": "word\x00", "x.log": "word only-logged\n", "n": "1\nhit\n3\nhit\n5\n6\n7\nhit\n",
	})
	check(t, os.Symlink("a", "link"))
	check(t, unix.Mkfifo("fifo", 0o600))
	for _, c := range []struct {
		args GrepArgs
		want string
	}{
		{GrepArgs{Pattern: "word"}, ".hidden:1:word\na.go:1:Word\na/b.txt:2:word\n"},
		{GrepArgs{Pattern: "^Word$"}, "a.go:1:Word\n"},
		{GrepArgs{Pattern: `\Sord\x2A?\p{Lu}?`, Glob: "*.{go,c}"}, "a.go:1:Word\n"},
		{GrepArgs{Pattern: "WORD", IgnoreCase: new(true), Path: "./a/"}, "a/b.txt:2:word\n"},
		{GrepArgs{Pattern: "word", IgnoreCase: new(false), Path: "a.go"}, ""},
		{GrepArgs{Pattern: "w.rd", Literal: true}, "a.go:2:w.rd\n"},
		{GrepArgs{Pattern: "word", FilesOnly: true, Glob: "!a", UseDefaultIgnore: new(false)}, ".hidden\na.go\nx.log\n"},
		{GrepArgs{Pattern: "word", Path: "link"}, "link/b.txt:2:word\n"},
		{GrepArgs{Pattern: "hit", Context: 1}, "n-1-1\nn:2:hit\nn-3-3\nn:4:hit\nn-5-5\n--\nn-7-7\nn:8:hit\n"},
	} {
		r, err := tools.Grep(t.Context(), c.args)
		check(t, err)
		equal(t, r.Matches, c.want)
	}
	r, err := tools.Grep(t.Context(), GrepArgs{Pattern: "only-logged"})
	check(t, err)
	wantWarning(t, r.Warnings, "use_default_ignore")

	for part, args := range map[string]GrepArgs{
		"empty": {}, "RE2": {Pattern: "(?=a)"}, "newline": {Pattern: `a\nb`}, "binary": {Pattern: "a", Path: "binary"},
		"complex": {Pattern: strings.Repeat("a{1000}", 30)}, "malformed": {Pattern: "a", Glob: "["},
		"alternatives": {Pattern: "a", Glob: strings.Repeat("{a,b}", 100)}, "max_matches": {Pattern: "a", MaxMatches: -1},
	} {
		_, err := tools.Grep(t.Context(), args)
		wantError(t, err, part)
	}
}

func TestGrepSaysWhatItSkipped(t *testing.T) {
	tools := workspace(t, tree{
		".gitignore": "/.env\n", ".env": "key", "api/.env": "key", "closed": "key", "open": "key",
		strings.Repeat("d/", maxDepth+1) + "f": "key",
	})
	r, err := tools.Grep(t.Context(), GrepArgs{Pattern: "key"})
	check(t, err)
	equal(t, r.Matches, "open:1:key\n")
	equal(t, strings.Join(r.SkippedSecrets, " "), ".env api/.env")
	equal(t, r.Unreadable, 2)
	wantWarning(t, r.Warnings, "api/.env")
}

func TestGrepSaysWhereANULEndedIt(t *testing.T) {
	filler := strings.Repeat("-\n", chunkBytes)
	tools := workspace(t, tree{"log": "hit\n" + filler + "\x00\nhit\n", "program": "\x00hit\n", "text": "hit\n" + filler})
	for path, isCut := range map[string]bool{".": true, "log": true, "text": false} {
		r, err := tools.Grep(t.Context(), GrepArgs{Pattern: "hit", Path: path})
		check(t, err)
		if equal(t, len(r.Warnings) > 0, isCut); isCut {
			wantWarning(t, r.Warnings, "NUL byte: 1 (log)")
		}
	}
}

func TestGrepNamesUTF16Files(t *testing.T) {
	tools := workspace(t, tree{
		"big": "\xfe\xff\x00h\x00i", "little": "\xff\xfeh\x00i\x00", "no-nul": "\xff\xfe\x2d\x4e", "program": "\x00hi", "text": "hi\n",
	})
	r, err := tools.Grep(t.Context(), GrepArgs{Pattern: "hi"})
	check(t, err)
	equal(t, r.Matches, "text:1:hi\n")
	equal(t, r.Unreadable, 0)
	wantWarning(t, r.Warnings, "UTF-16 files that were not searched: 3 (big, little, no-nul)")
	_, err = tools.Grep(t.Context(), GrepArgs{Pattern: "hi", Path: "little"})
	wantError(t, err, "iconv")
}

func TestGrepCutsAHugeMatchBetweenRows(t *testing.T) {
	wide := strings.Repeat(strings.Repeat("x", maxRowText)+"\n", maxContextLines)
	r, err := workspace(t, tree{"f": wide + "hit\n" + wide}).Grep(t.Context(), GrepArgs{Pattern: "hit", Context: maxContextLines})
	check(t, err)
	equal(t, r.WasTruncated, true)
	equal(t, strings.HasSuffix(r.Matches, strings.Repeat("x", maxRowText)+"\n"), true)
}

func TestGrepTruncatesInPathOrder(t *testing.T) {
	files, want := tree{"wide": strings.Repeat(strings.Repeat("\t", 400)+"\n", 200)}, ""
	for i := range 600 {
		path := fmt.Sprintf("d%02d/f%03d", i/20, i)
		files[path] = "hit\n"
		if i < 333 {
			want += path + ":1:hit\n"
		}
	}
	tools := workspace(t, files)
	for range 10 {
		r, err := tools.Grep(t.Context(), GrepArgs{Pattern: "hit", MaxMatches: 333})
		check(t, err)
		equal(t, r.Matches, want)
		equal(t, r.WasTruncated, true)
	}
	r, err := tools.Grep(t.Context(), GrepArgs{Pattern: "hit", MaxMatches: 600})
	check(t, err)
	equal(t, r.WasTruncated, false)
	r, err = tools.Grep(t.Context(), GrepArgs{Pattern: `\t`, Context: 1000})
	check(t, err)
	equal(t, len(r.Matches) <= MaxOutputBytes/2+2000, true)
	wantWarning(t, r.Warnings, "full")
}

func TestGrepLongLines(t *testing.T) {
	tools := workspace(t, nil)
	for _, size := range []int{chunkBytes - 8, chunkBytes - 3, chunkBytes, 2*chunkBytes - maxNeedleBytes - 3} {
		put(t, tree{"f": "a\n" + strings.Repeat("x", size) + "needle" + strings.Repeat("é", 400) + "\r\nneedle\n"})
		r, err := tools.Grep(t.Context(), GrepArgs{Pattern: "needleé*$", Context: 1})
		check(t, err)
		if !regexp.MustCompile(`^f-1-a\nf:2:\[...\]x{125}needleé+\[...\]\nf:3:needle\n$`).MatchString(r.Matches) {
			t.Errorf("size %d: %q", size, r.Matches)
		}
		r, err = tools.Grep(t.Context(), GrepArgs{Pattern: "^needle|x$"})
		check(t, err)
		equal(t, r.Matches, "f:3:needle\n")
	}
}

// wantSameAsRegexp compares Grep with the plainest way to get its rows.
func wantSameAsRegexp(t failer, r GrepResult, re *regexp.Regexp, content string, around int) {
	t.Helper()
	var lines []string
	shown, hit := map[int]bool{}, map[int]bool{}
	for line := range strings.Lines(content) {
		text, _ := cutEnding(line)
		if i := len(lines); re.MatchString(text) {
			hit[i] = true
			for j := i - around; j <= i+around; j++ {
				shown[j] = true
			}
		}
		lines = append(lines, text)
	}
	var want strings.Builder
	for i, text := range lines {
		if !shown[i] {
			continue
		}
		if around > 0 && want.Len() > 0 && !shown[i-1] {
			want.WriteString("--\n")
		}
		format := "f-%d-%s\n"
		if hit[i] {
			format = "f:%d:%s\n"
		}
		fmt.Fprintf(&want, format, i+1, visible(text))
	}
	if r.WasTruncated {
		equal(t, strings.HasPrefix(want.String(), r.Matches), true)
	} else {
		equal(t, r.Matches, want.String())
	}
}

func TestGrepAgreesWithRegexp(t *testing.T) {
	tools := workspace(t, nil)
	letters := []string{"a", "b", "B", "ab", "k", "K", "\u212a", "s", "ſ", "é", "É", "€", "@", "`", replacement}
	filler := "\n" + strings.Repeat(strings.Repeat("-", 127)+"\n", chunkBytes/128-1)
	patterns := joined(5, append([]string{"|", "(a|sk)", "*", "?", "+", "{0,2}", "{2}", "^", "$", ".", `\b`, "[aA]", "(?i)"}, letters...)...)
	contents := joined(60, append([]string{"\n", "\n", "\r\n", "\xff", "________"}, letters...)...)
	rapid.Check(t, func(t *rapid.T) {
		content := contents.Draw(t, "head") + joined(1, filler).Draw(t, "filler") + contents.Draw(t, "tail")
		put(t, tree{"f": content})
		for range 5 {
			args := GrepArgs{Pattern: patterns.Draw(t, "pattern"), IgnoreCase: new(rapid.Bool().Draw(t, "fold")), Context: rapid.IntRange(0, 2).Draw(t, "context")}
			source := args.Pattern
			if *args.IgnoreCase {
				source = "(?i)" + source
			}
			re, err := regexp.Compile(source)
			if err != nil || args.Pattern == "" {
				continue
			}
			r, err := tools.Grep(t.Context(), args)
			check(t, err)
			wantSameAsRegexp(t, r, re, content, args.Context)
		}
	})
}

func FuzzPrefilter(f *testing.F) {
	f.Add(`(?i)k(elvin|S)+\p{Lu}`, "a \u212aelvinſÉ")
	f.Add(`\x{FFFD}|[Aa]b{2,}`, "\xff")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		expr, err := compileExpression(GrepArgs{Pattern: pattern})
		if err != nil {
			return
		}
		places := candidates{needles: expr.needles, data: []byte(text)}
		if places.next(0) == len(text) && len(expr.needles) > 0 && expr.re.MatchString(text) {
			t.Fatalf("the needles %v hide a match", expr.needles)
		}
	})
}
