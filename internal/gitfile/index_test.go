package gitfile

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
)

// stage feeds lines of "mode id stage\tpath" to the index.
func stage(t testing.TB, dir, lines string) {
	t.Helper()
	cmd := gitCommand(dir, "update-index", "--index-info")
	cmd.Stdin = strings.NewReader(lines)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

// stageFile returns the line for a file with the given content.
func stageFile(path, content string, hashSize int) string {
	return fmt.Sprintf("100644 %x 0\t%s\n", BlobID([]byte(content), hashSize), path)
}

func TestIndexBlob(t *testing.T) {
	for format, size := range map[string]int{"sha1": 20, "sha256": 32} {
		for _, version := range []byte{2, 3, 4} {
			dir := t.TempDir()
			git(t, dir, "init", "--object-format="+format)
			write(t, dir, ".env", ".env")
			git(t, dir, "add", ".env")
			paths := []string{"a/.env", "a/.env.local", strings.Repeat("long/", 900) + "x", "z"}
			for _, path := range paths {
				stage(t, dir, stageFile(path, path, size))
			}
			stage(t, dir, fmt.Sprintf("100644 %x 2\tconflict\n160000 %[1]x 0\tmodule\n", BlobID(nil, size)))
			if version > 2 {
				git(t, dir, "update-index", "--skip-worktree", "a/.env")
			}
			git(t, dir, "update-index", fmt.Sprint("--index-version=", version))
			index := read(t, dir, ".git/index")
			if _, split := SharedIndex(index, size); split || index[7] != version {
				t.Fatalf("got version %d, split %v", index[7], split)
			}
			for _, path := range append(paths, ".env") {
				if oid, found, err := IndexBlob(index, size, path); !found || !bytes.Equal(oid, BlobID([]byte(path), size)) {
					t.Errorf("%s v%d %.20s: got %x, %v", format, version, path, oid, err)
				}
			}
			for _, path := range []string{"", "a", "conflict", "module", "zz"} {
				if _, found, err := IndexBlob(index, size, path); found || err != nil {
					t.Errorf("%s v%d %q: got %v, %v", format, version, path, found, err)
				}
			}
			if _, _, err := IndexBlob(index[:len(index)-1], size, ".env"); err == nil {
				t.Errorf("%s v%d: accepted a short index", format, version)
			}
		}
	}
}

// splitRepository has 400 shared entries, of which the split index replaces and
// deletes both runs and single ones.
func splitRepository(t testing.TB) (dir string, index, shared []byte) {
	dir = t.TempDir()
	git(t, dir, "init")
	git(t, dir, "config", "splitIndex.maxPercentChange", "100")
	var first, second string
	for i := range 400 {
		path := fmt.Sprintf("f%03d", i)
		first += stageFile(path, path, 20)
		if i > 50 && i < 200 || i%37 == 0 {
			second += stageFile(path, "new "+path, 20)
		} else if i > 250 && i < 390 || i == 7 {
			second += fmt.Sprintf("0 %040d 0\t%s\n", 0, path)
		}
	}
	stage(t, dir, first)
	git(t, dir, "update-index", "--split-index")
	stage(t, dir, second+stageFile("f400", "added", 20))
	index = read(t, dir, ".git/index")
	name, ok := SharedIndex(index, 20)
	if !ok {
		t.Fatal("the index is not split")
	}
	return dir, index, read(t, dir, ".git/"+name)
}

func TestSplitIndexBlob(t *testing.T) {
	dir, index, shared := splitRepository(t)
	want := map[string]string{}
	for line := range strings.Lines(git(t, dir, "ls-files", "--stage")) {
		fields := strings.Fields(line)
		want[fields[3]] = fields[1]
	}
	for i := range 402 {
		path := fmt.Sprintf("f%03d", i)
		oid, found, err := SplitIndexBlob(index, shared, 20, path)
		if err != nil || hex.EncodeToString(oid) != want[path] || found != (want[path] != "") {
			t.Errorf("%s: got %x, %v, want %q", path, oid, err, want[path])
		}
	}
}

func FuzzIndex(f *testing.F) {
	dir := f.TempDir()
	git(f, dir, "init")
	stage(f, dir, stageFile("a/b", "", 20)+stageFile("a/c", "", 20))
	f.Add(read(f, dir, ".git/index"), []byte{}, "a/b")
	git(f, dir, "update-index", "--index-version=4")
	git(f, dir, "update-index", "--split-index")
	stage(f, dir, stageFile("a/c", "new", 20))
	index := read(f, dir, ".git/index")
	name, _ := SharedIndex(index, 20)
	f.Add(index, read(f, dir, ".git/"+name), "a/c")
	f.Fuzz(func(t *testing.T, index, shared []byte, path string) {
		for _, size := range []int{20, 32} {
			if oid, found, err := SplitIndexBlob(index, shared, size, path); found && (err != nil || len(oid) != size) {
				t.Fatalf("got %x, %v", oid, err)
			}
		}
	})
}
