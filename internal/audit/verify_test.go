package audit

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTampering(t *testing.T) {
	original := t.TempDir()
	addCalls(t, session(t, original, small(3)), 28)
	oldest, middle, newest := archiveName(3), archiveName(4), archiveName(5)

	edit := func(name string, change func(lines [][]byte) [][]byte) func(*testing.T, string) {
		return func(t *testing.T, folder string) { setContent(t, folder, name, change(linesOf(t, folder, name))...) }
	}
	remove := func(names ...string) func(*testing.T, string) {
		return func(t *testing.T, folder string) {
			for _, name := range names {
				must(t, os.Remove(filepath.Join(folder, name)))
			}
		}
	}
	reword := func(lines [][]byte) [][]byte {
		lines[2] = bytes.Replace(lines[2], []byte("test"), []byte("lint"), 1)
		return lines
	}
	for name, c := range map[string]struct {
		tamper func(*testing.T, string)
		want   string
	}{
		"edit":              {edit(middle, reword), middle + ":3: the record does not match"},
		"edit the last one": {edit(currentName, reword), currentName + ":3: the record does not match"},
		"edit and hash again": {edit(middle, func(l [][]byte) [][]byte {
			before, _ := unseal(bytes.TrimSpace(l[1]))
			body, _, _ := bytes.Cut(reword(l)[2], []byte(seqKey))
			l[2], _ = seal(body, before.Link)
			return l
		}), middle + ":4: record"},
		"delete":                  {edit(middle, func(l [][]byte) [][]byte { return slices.Delete(l, 2, 3) }), middle + ":3: record"},
		"repeat":                  {edit(middle, func(l [][]byte) [][]byte { return slices.Insert(l, 2, l[2]) }), middle + ":4: record"},
		"reorder":                 {edit(middle, func(l [][]byte) [][]byte { l[1], l[2] = l[2], l[1]; return l }), middle + ":2: record"},
		"insert a blank":          {edit(middle, func(l [][]byte) [][]byte { return slices.Insert(l, 2, []byte("\n")) }), middle + ":3: the line is not"},
		"truncate at a line":      {edit(middle, func(l [][]byte) [][]byte { return l[:3] }), newest + ":1: record"},
		"truncate within a line":  {edit(middle, func(l [][]byte) [][]byte { return append(l[:3], l[3][:40]) }), middle + ":4: the file ends"},
		"empty a file":            {edit(middle, func([][]byte) [][]byte { return nil }), newest + ":1: record"},
		"delete the first lines":  {edit(oldest, func(l [][]byte) [][]byte { return l[2:] }), oldest + ":1: the records before"},
		"delete a middle file":    {remove(middle), newest + ":1: record"},
		"delete the oldest file":  {remove(oldest), currentName + ":1: record"},
		"delete all the archives": {remove(oldest, middle, newest), currentName + ":1: record"},
	} {
		t.Run(name, func(t *testing.T) {
			folder := copyOf(t, original)
			wantWhole(t, folder)
			c.tamper(t, folder)
			if r := verify(t, folder); r.Whole() || !strings.HasPrefix(r.Faults[0].String(), c.want) {
				t.Errorf("got %v, want %s", r.Faults, c.want)
			}
		})
	}
}

func TestEveryFlippedBitShows(t *testing.T) {
	folder := t.TempDir()
	addCalls(t, session(t, folder, defaultLimits()), 1)
	line := bytes.TrimSpace(content(t, folder, currentName))
	for bit := range 8 * len(line) {
		_, err := unseal(line)
		must(t, err)
		line[bit/8] ^= 1 << (bit % 8)
		if _, err := unseal(line); err == nil {
			t.Fatalf("accepted %s", line)
		}
		line[bit/8] ^= 1 << (bit % 8)
	}
}

func TestRemovedEndShowsOnlyInTheHead(t *testing.T) {
	folder := t.TempDir()
	addCalls(t, session(t, folder, defaultLimits()), 3)
	head := []byte(wantWhole(t, folder).Head.Hash())
	if !bytes.Contains(content(t, folder, currentName), head) {
		t.Fatal("the head is not in the log")
	}
	setContent(t, folder, currentName, linesOf(t, folder, currentName)[:2]...)
	wantWhole(t, folder)
	if bytes.Contains(content(t, folder, currentName), head) {
		t.Error("the head outlived its record")
	}
}

func TestFaultsAreBounded(t *testing.T) {
	folder := t.TempDir()
	setContent(t, folder, currentName, bytes.Repeat([]byte("x\n"), 5000))
	if r := verify(t, folder); r.FaultCount != 5000 || len(r.Faults) != maxFaults {
		t.Errorf("%d faults, %d listed", r.FaultCount, len(r.Faults))
	}
}

// The sample is never made again: it stands for the logs that users already have.
func TestVersion1Sample(t *testing.T) {
	const head = "d564a97fa49507d17b161694863f038c4de3b3076fa74ac7380c62fc5970ccc2"
	folder := copyOf(t, "testdata/v1")
	if got := wantWhole(t, folder).Head.Hash(); got != head {
		t.Errorf("the head is %s", got)
	}
	kinds := map[string]bool{}
	must(t, Read(folder, func(line Line) error {
		r, err := Parse(line.Bytes)
		must(t, err)
		if kinds[r.fields.Kind] = true; strings.HasPrefix(r.Text(), "{") {
			t.Errorf("not understood: %s", line.Bytes)
		}
		return nil
	}))
	if len(kinds) != 9 {
		t.Errorf("kinds: %v", kinds)
	}
	if path := records(t, folder, kindRefusal)[0].Path.String(); path != "/home/ada/caf\xe9\n\u202e\ufffd/.env" {
		t.Errorf("path: %q", path)
	}
	addCalls(t, session(t, folder, defaultLimits()), 1)
	wantWhole(t, folder)
}

func TestLaterRecordsVerifyAndAreShown(t *testing.T) {
	for _, body := range []string{
		`{"v":2,"kind":"refusal","id":"a","path":{"hex":"2f"}`,
		`{"v":2,"kind":"call","id":1`,
		`{"v":1,"kind":"question","text":"why"`,
	} {
		folder := t.TempDir()
		line, _ := seal([]byte(body), Link{})
		setContent(t, folder, currentName, line)
		addCalls(t, session(t, folder, defaultLimits()), 1)
		wantWhole(t, folder)
		r, err := Parse(bytes.TrimSpace(line))
		must(t, err)
		if !strings.HasPrefix(r.Text(), body) || r.IsDenial() != strings.Contains(body, kindRefusal) {
			t.Errorf("%s is shown as %s", body, r.Text())
		}
	}
}
