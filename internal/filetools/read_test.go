package filetools

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"supervisor/internal/bom"
)

// joined draws a text made of the given pieces.
func joined(most int, pieces ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, most), func(s []string) string { return strings.Join(s, "") })
}

func TestReadPagesCoverTheFile(t *testing.T) {
	tools := workspace(t, nil)
	block := strings.Repeat(strings.Repeat("é\"", 40)+"abcdefg\n", 512) // half a chunk
	rapid.Check(t, func(t *rapid.T) {
		content := joined(10, "a", "\n", "\r\n", "\x01", block, block[:len(block)-1]).Draw(t, "content")
		put(t, tree{"f": content})
		lines := slices.Collect(strings.Lines(content))
		total := int64(len(lines))
		offset := rapid.Int64Range(-total-2, max(0, total-1)).Draw(t, "offset")
		limit := rapid.SampledFrom([]int64{0, 1, 3, 100}).Draw(t, "limit") * (1 + total/100)
		first := offset
		if first < 0 {
			first = max(0, total+offset)
		}
		var got strings.Builder
		for next := &offset; next != nil; {
			r, err := tools.Read(t.Context(), ReadArgs{Path: "f", Offset: *next, Limit: limit})
			check(t, err)
			equal(t, *r.TotalLines, total)
			equal(t, r.FileSizeBytes, int64(len(content)))
			equal(t, r.Content, strings.Join(lines[r.Offset:r.Offset+r.LinesRead], ""))
			encoded, err := json.Marshal(r.Content)
			check(t, err)
			equal(t, len(encoded) <= MaxOutputBytes+2, true)
			got.WriteString(r.Content)
			next = r.NextOffset
		}
		equal(t, got.String(), strings.Join(lines[first:], ""))
	})
}

func TestReadKinds(t *testing.T) {
	png := "\x89PNG\r\n\x1a\n\x00\x00"
	tools := workspace(t, tree{
		"long": strings.Repeat("€", 100_000) + "\nend", "latin": "caf\xe9\n", "marked": bom.Mark + "a\n",
		"picture.txt": png, "text.gif": "GIF89a is a format\n", "binary": "a\x00", "wide": "\xff\xfea\x00",
		"d/b": "", "d/a/x": "", "d/new\nline": "",
	})
	read := func(path string) ReadResult {
		r, err := tools.Read(t.Context(), ReadArgs{Path: path})
		check(t, err)
		return r
	}
	long := read("long")
	equal(t, long.Content, strings.Repeat("€", MaxOutputBytes/3))
	equal(t, *long.NextOffset, 1)
	wantWarning(t, long.Warnings, "too long")
	equal(t, read("latin").Content, "caf\uFFFD\n")
	wantWarning(t, read("latin").Warnings, "not UTF-8")
	equal(t, read("~/marked").Content, "a\n")
	equal(t, string(read("picture.txt").Image), png)
	equal(t, read("text.gif").MIMEType, "")
	equal(t, read("d").Content, "a/\nb\n\"new\\nline\"\n")
	equal(t, *read("/proc/self/status").TotalLines > 10, true)

	for part, args := range map[string]ReadArgs{
		"binary": {Path: "binary"}, "UTF-16": {Path: "wide"}, "glob": {Path: "absent"}, "empty": {},
		"there are 2 lines": {Path: "long", Offset: 2}, "limit": {Path: "long", Limit: -1},
	} {
		_, err := tools.Read(t.Context(), args)
		wantError(t, err, part)
	}
}

func TestHugeFile(t *testing.T) {
	var head strings.Builder
	for i := range 50_000 {
		fmt.Fprintln(&head, "line", i)
	}
	tools := workspace(t, tree{"huge": head.String()})
	f, err := os.OpenFile("huge", os.O_WRONLY, 0)
	check(t, err)
	defer f.Close()
	_, err = f.WriteAt([]byte("\ny\nz\n"), 10<<30)
	check(t, err)

	r, err := tools.Read(t.Context(), ReadArgs{Path: "huge", Offset: 40_000, Limit: 1})
	check(t, err)
	equal(t, r.Content, "line 40000\n")
	equal(t, r.TotalLines, nil)
	r, err = tools.Read(t.Context(), ReadArgs{Path: "huge", Offset: -2, Limit: 1})
	check(t, err)
	equal(t, r.Content, "y\n")
	equal(t, *r.NextOffset, -1)
	found, err := tools.Grep(t.Context(), GrepArgs{Pattern: "^line 7$"})
	check(t, err)
	equal(t, found.Matches, "huge:8:line 7\n")
	_, err = tools.Edit(t.Context(), EditArgs{FilePath: "huge", OldString: "y", NewString: "x"})
	wantError(t, err, "limit is 64 MiB")
}
