package traces

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestASweepTakesOnlyWhatADeadJailMade(t *testing.T) {
	top := must(filepath.EvalSymlinks(t.TempDir()))
	dead, alive := top+"/all/"+Prefix+"dead", top+"/all/"+Prefix+"alive"
	made := func(folder, name string) string {
		entry := top + "/" + name
		must(0, os.WriteFile(entry, nil, 0o600))
		NewLedger(folder).Note(Trace{Identity: must(Identify(unix.AT_FDCWD, entry)), Name: entry})
		return entry
	}
	defer unix.Close(must(Create(alive)))
	lock := must(Create(dead))
	left, replaced, inUse := made(dead, "odd \"name\"\n\xff"), made(dead, "replaced"), made(alive, "in use")
	must(0, os.Rename(made(alive, "another's"), replaced))
	unix.Close(lock)

	Sweep(alive)
	for name, want := range map[string]bool{dead: false, left: false, replaced: true, alive: true, inUse: true} {
		if _, err := os.Lstat(name); (err == nil) != want {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestAFolderThatOthersCanEnterIsRefused(t *testing.T) {
	all := must(filepath.EvalSymlinks(t.TempDir()))
	must(0, os.Chmod(all, 0o777))
	if _, err := Create(all + "/jail"); err == nil {
		t.Error("it was used")
	}
}

func FuzzParse(f *testing.F) {
	f.Add("/tmp/a b\n", "0 1 2")
	f.Fuzz(func(t *testing.T, name, torn string) {
		want := Trace{Entry, Identity{1, 2, 3}, name}
		if got := parse(fmt.Sprintf(lineFormat, Entry, 1, 2, 3, name) + torn); len(got) == 0 || got[0] != want {
			t.Errorf("got %+v, want %+v first", got, want)
		}
	})
}
