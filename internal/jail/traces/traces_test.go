package traces

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"supervisor/test/harness"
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

func TestAJailStartsWhileOthersSweepAndHoldTheFolderOfAll(t *testing.T) {
	all := must(filepath.EvalSymlinks(t.TempDir()))
	must(0, os.Chmod(all, 0o700))
	held := must(os.Open(all))
	defer held.Close()
	must(0, unix.Flock(int(held.Fd()), unix.LOCK_EX))
	for i := range 200 {
		folder := all + "/" + Prefix + strconv.Itoa(i)
		var sweeps sync.WaitGroup
		for range 2 {
			sweeps.Go(func() { Sweep(all + "/other") })
		}
		lock := must(Create(folder))
		sweeps.Wait()
		if must(Identify(unix.AT_FDCWD, folder)) != must(Identify(lock, "")) {
			t.Fatal("the lock is on another folder")
		}
		unix.Close(lock)
	}
}

func TestWhatIsMountedInAnEntryStays(t *testing.T) {
	top := must(filepath.EvalSymlinks(t.TempDir()))
	folder, entry := top+"/all/"+Prefix+"dead", top+"/entry"
	unix.Close(must(Create(folder)))
	must(0, errors.Join(os.MkdirAll(entry+"/mount", 0o700), os.Mkdir(entry+"/plain", 0o700)))
	NewLedger(folder).Note(Trace{Identity: must(Identify(unix.AT_FDCWD, entry)), Name: entry})
	runtime.LockOSThread() // for good: the thread and its mounts end with the test
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		harness.Missing(t, "to be run as root")
	}
	must(0, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	must(0, unix.Mount("tmpfs", entry+"/mount", "tmpfs", 0, ""))
	defer func() { must(0, unix.Unmount(entry+"/mount", 0)) }()
	must(0, os.WriteFile(entry+"/mount/kept", nil, 0o600))
	Remove(folder)
	if unix.Access(entry+"/mount/kept", unix.F_OK) != nil || unix.Access(entry+"/plain", unix.F_OK) == nil {
		t.Error("the mount's file is gone, or the jail's folder is left")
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
