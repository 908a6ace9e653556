package filetools

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"supervisor/internal/bom"
)

func TestWriteKeepsConventions(t *testing.T) {
	tools := workspace(t, nil)
	for _, c := range []struct{ old, content, want string }{
		{"", "a\r\nb\n", "a\r\nb\n"},
		{"x\n", "a\r\nb\n", "a\nb\n"},
		{"x\r\n", "a\r\nb\n", "a\r\nb\r\n"},
		{bom.Mark + "x", "a", bom.Mark + "a"},
		{bom.Mark + "x", bom.Mark + "a", bom.Mark + "a"},
		{"a\n\nb\r\n\r\nc\r\n", "a\n\nnew\nb\n\nc", "a\n\nnew\r\nb\r\n\r\nc"},
		{"caf\xe9\nx\n", "y\ncaf\uFFFD\n", "y\ncaf\xe9\n"},
		{"\x00\r\n", "a\n", "a\n"},
	} {
		put(t, tree{"f": c.old})
		r, err := tools.Write(t.Context(), WriteArgs{Path: "f", Content: c.content})
		check(t, err)
		wantFile(t, "f", c.want)
		equal(t, r.BytesWritten, len(c.want))
		equal(t, r.FileExisted, true)
	}
}

// In an encoding such as Windows-1251 or GBK, most comments read the same.
func TestWriteGivesNoLineAnothersBytes(t *testing.T) {
	const old = "// \xe0\na()\n// \xe1\xe2\nb()\n\n// \xe3\nc()\n"
	tools := workspace(t, nil)
	for _, c := range []struct{ content, want string }{
		{"// ?\na()\n\n// ?\nb()\n\n// ?\nc()\n", "// \xe0\na()\n\n// \xe1\xe2\nb()\n\n// \xe3\nc()\n"},
		{"c()\n// ?\nx()\n// ?\n// ?\nc()", "c()\n// \xe0\nx()\n// \xe1\xe2\n// \xe3\nc()"},
		{"c()\na()\n", "c()\na()\n"},
		{"// ?\nb()\n\n// ?\nc()\n", old},
		{"// ?\na()\n// ?\nb()\n\n// ?\n// ?\nc()\n", old},
		{"// ?\nb()\n// ?\na()\n\n// ?\nc()\n", old},
		{"// ?\n// ?\na()\n// ?\nc()\n", old},
	} {
		put(t, tree{"f": old})
		_, err := tools.Write(t.Context(), WriteArgs{Path: "f", Content: strings.ReplaceAll(c.content, "?", replacement)})
		if wantFile(t, "f", c.want); c.want == old {
			wantError(t, err, "cannot be told apart")
		} else {
			check(t, err)
		}
	}
}

func TestMixingEncodingsIsSaid(t *testing.T) {
	tools := workspace(t, nil)
	for _, c := range []struct {
		first, added string
		mixes        bool
	}{{"caf\xe9", "thé", true}, {"caf\xe9", "tea", false}, {"café", "thé", false}} {
		put(t, tree{"edited": c.first + "\nx\n", "written": c.first + "\nx\n"})
		edited, err := tools.Edit(t.Context(), EditArgs{FilePath: "edited", OldString: "x", NewString: c.added})
		check(t, err)
		written, err := tools.Write(t.Context(), WriteArgs{Path: "written", Content: visible(c.first) + "\n" + c.added + "\n"})
		check(t, err)
		equal(t, slices.Contains(edited.Warnings, mixedEncodings), c.mixes)
		equal(t, slices.Contains(written.Warnings, mixedEncodings), c.mixes)
	}
}

func TestWriteLimits(t *testing.T) {
	tools := workspace(t, nil)
	big := strings.Repeat("a", MaxFileBytes+1)
	r, err := tools.Write(t.Context(), WriteArgs{Path: "~/new/f", Content: big[:9<<20]})
	check(t, err)
	equal(t, r.FileExisted, false)
	for part, args := range map[string]WriteArgs{"limit": {"f", big}, "is a directory": {"new", ""}, "slash": {"x/", ""}} {
		_, err := tools.Write(t.Context(), args)
		wantError(t, err, part)
	}
	_, err = tools.Edit(t.Context(), EditArgs{FilePath: "new/f", OldString: "a", NewString: big[:8<<20], ReplaceAll: true})
	wantError(t, err, "limit")
}

func TestWritingWhatWasReadChangesNothing(t *testing.T) {
	tools := workspace(t, nil)
	rapid.Check(t, func(t *rapid.T) {
		content := joined(1, bom.Mark).Draw(t, "mark") + joined(30, "a", "b", "\n", "\r\n", "\xe9", "\xe8", replacement).Draw(t, "content")
		put(t, tree{"f": content})
		r, err := tools.Read(t.Context(), ReadArgs{Path: "f"})
		check(t, err)
		_, err = tools.Write(t.Context(), WriteArgs{Path: "f", Content: strings.ReplaceAll(r.Content, "\r\n", "\n")})
		check(t, err)
		wantFile(t, "f", content)
	})
}

func TestEdit(t *testing.T) {
	tools := workspace(t, nil)
	for _, c := range []struct {
		content, old, new, want string
		lines                   int
	}{
		{"a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n", 2},
		{"a\r\nb\r\n", "\nb", "", "a\r\n", 2},
		{"a\r\nb", "b", "b\nc", "a\r\nb\r\nc", 2},
		{"a\r\nb\nc\r\n", "b", "x\ny", "a\r\nx\ny\nc\r\n", 2},
		{"a\nb\r\nc\r\nd\n", "a\nb\nc\nd\n", "a\nX\nc\nd\n", "a\nX\r\nc\r\nd\n", 1},
		{bom.Mark + "a\xff\n", "a", "b", bom.Mark + "b\xff\n", 1},
		{strings.Repeat("a", 90) + "b", strings.Repeat("a", 40) + "b", "", strings.Repeat("a", 50), 1},
		{"a\r\na\n", "a", "x\ny", "x\r\ny\r\nx\ny\n", 4},
	} {
		put(t, tree{"f": c.content})
		r, err := tools.Edit(t.Context(), EditArgs{FilePath: "f", OldString: c.old, NewString: c.new, ReplaceAll: true})
		check(t, err)
		wantFile(t, "f", c.want)
		equal(t, r.LinesChanged, c.lines)
	}
}

func TestEditRefusesOccurrencesThatOverlap(t *testing.T) {
	const content = "x\r\n0\r\n0\r\n0\r\n"
	tools := workspace(t, tree{"f": content})
	_, err := tools.Edit(t.Context(), EditArgs{FilePath: "f", OldString: "0\n0", NewString: "0\n1"})
	wantError(t, err, "overlap")
	wantFile(t, "f", content)
	_, err = tools.Edit(t.Context(), EditArgs{FilePath: "f", OldString: "0\n0\n0\n", NewString: "0\n0\n1\n"})
	check(t, err)
	wantFile(t, "f", "x\r\n0\r\n0\r\n1\r\n")
}

func TestEditAgreesWithPlainReplacement(t *testing.T) {
	tools := workspace(t, nil)
	fold := strings.NewReplacer("\r\n", "\n").Replace
	rapid.Check(t, func(t *rapid.T) {
		text := func(most int) *rapid.Generator[string] { return joined(most, "a", "b", " ", "\n", "\r\n") }
		content := "\xe9\r\r\n" + text(30).Draw(t, "content") + "\xe9\n"
		before, after := "a"+text(3).Draw(t, "old"), text(4).Draw(t, "new")
		put(t, tree{"f": content})
		_, err := tools.Edit(t.Context(), EditArgs{FilePath: "f", OldString: before, NewString: after, ReplaceAll: true})
		want := strings.ReplaceAll(fold(content), fold(before), fold(after))
		equal(t, err == nil, want != fold(content))
		got, err := os.ReadFile("f")
		check(t, err)
		equal(t, fold(string(got)), want)
		equal(t, strings.HasPrefix(string(got), content[:max(0, strings.IndexByte(content, 'a'))]), true)
	})
}

func TestFailedEditsExplain(t *testing.T) {
	const content = "func main() {\r\n\tprintln(1)\r\n\tprintln(2)\r\n}\r\n// caf\xe9\r\n"
	tools := workspace(t, tree{"f": content})
	for _, c := range [][3]string{
		{"println", "x", "2 times, at lines 2, 3"},
		{"{\n    println(1)", "x", `line 1 differs in whitespace: "func main() {\n\tprintln(1)"`},
		{"PRINTLN(2)", "x", "line 3 differs in letter case"},
		{"println(1)\n\tprintln(3)\n", "x", `line 3, where the file has "\tprintln(2)" and old_string has "\tprintln(3)"`},
		{"func mane() {\n\tprintln(1)", "x", `line 1, where the file has "func main() {"`},
		{"print(1)", "println(1)", "made already"},
		{"caf\uFFFD", "x", "not UTF-8"},
		{"zebra", "x", "Nothing"},
		{"", "x", "empty"},
		{"}\n", "}\r\n", "the same"},
	} {
		_, err := tools.Edit(t.Context(), EditArgs{FilePath: "f", OldString: c[0], NewString: c[1]})
		wantError(t, err, c[2])
	}
	wantFile(t, "f", content)
}

func TestParallelEditsLoseNothing(t *testing.T) {
	tools := workspace(t, tree{"d/f": "end"})
	check(t, os.Symlink("d/f", "link"))
	spellings := []string{"d/f", "link", "~/d/../d/f"}
	var running sync.WaitGroup
	for i := range 60 {
		running.Go(func() {
			args := EditArgs{FilePath: spellings[i%len(spellings)], OldString: "end", NewString: fmt.Sprintf("%d end", i)}
			if _, err := tools.Edit(t.Context(), args); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	got, err := os.ReadFile("d/f")
	check(t, err)
	equal(t, len(slices.Compact(slices.Sorted(strings.FieldsSeq(string(got))))), 61)
	equal(t, len(tools.locks.paths), 0)
}

func FuzzEdit(f *testing.F) {
	f.Add("one\r\ntwo\nthree\r\r\n", "one\ntwo", "1\n2\n")
	f.Add("some longer text\n", "\nsome longer test", "")
	f.Fuzz(func(t *testing.T, content, before, after string) {
		if before == "" {
			return
		}
		before = withEnding(before, lf)
		linesChanged(before, after)
		if found := findOccurrences(content, before); found.count == 0 {
			nearMiss(t.Context(), withEnding(content, lf), before, after)
		} else {
			_, err := substitute(t.Context(), found, after)
			check(t, err)
			wantError(t, ambiguity(found), "occurs")
		}
	})
}
