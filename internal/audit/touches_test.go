package audit

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/pathguard"
)

func TestTouchesAreKeptOnceAndUpToTheLimit(t *testing.T) {
	folder := t.TempDir()
	l, err := Open(folder)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = l.Close() }()
	want := []pathguard.Touch{{Deed: pathguard.Made, Path: "/w/a\n\xff"}, {Deed: pathguard.Removed, Path: "/w/b"}}
	err = errors.Join(l.Touches(want), l.Touches(want))
	got, whole, readErr := ReadTouches(folder, l.writer.session)
	if err != nil || readErr != nil || !whole || !slices.Equal(got, want) {
		t.Fatal(got, whole, err, readErr)
	}
	long := "/" + strings.Repeat("x", 1<<20)
	for i := range maxTouchBytes>>20 + 2 {
		if err := l.Touches([]pathguard.Touch{{Deed: pathguard.Made, Path: long + strconv.Itoa(i)}}); err != nil {
			t.Fatal(err)
		}
	}
	if got, whole, err = ReadTouches(folder, l.writer.session); err != nil || whole || len(got) != len(want)+maxTouchBytes>>20-1 {
		t.Fatal(len(got), whole, err)
	}
}

func TestOnlyOldListsArePruned(t *testing.T) {
	folder, old := t.TempDir(), time.Now().Add(-keepTouches-time.Hour)
	dir, err := openFolder(unix.AT_FDCWD, folder)
	if err = errors.Join(err, os.WriteFile(folder+"/old", nil, 0o600), os.WriteFile(folder+"/new", nil, 0o600), os.Chtimes(folder+"/old", old, old)); err != nil {
		t.Fatal(err)
	}
	defer unix.Close(dir)
	pruneTouches(dir, time.Now())
	if left, _ := os.ReadDir(folder); len(left) != 1 || left[0].Name() != "new" {
		t.Fatal(left)
	}
}

func FuzzParseTouches(f *testing.F) {
	f.Add("c/a\x00d/b\x00")
	f.Add("w/a\x00!\x00")
	f.Add("t/torn")
	f.Fuzz(func(t *testing.T, entries string) {
		touches, whole, err := parseTouches([]byte(touchHeader + entries))
		var again []byte
		for _, touch := range touches {
			again = append(append(append(again, byte(touch.Deed)), touch.Path...), 0)
		}
		if err != nil || !strings.HasPrefix(entries, string(again)) || whole != (len(again) == len(entries)) {
			t.Fatal(touches, whole, err)
		}
	})
}
