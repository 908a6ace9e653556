package audit

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/plan"
	"supervisor/internal/pathguard"
)

func TestNilAndClosedLogs(t *testing.T) {
	l, err := Open("")
	if l != nil || !errors.Is(err, ErrNoHome) {
		t.Fatal(l, err)
	}
	must(t, errors.Join(l.Start(Start{}), l.Call(Call{}), l.Refusal(Refusal{}), l.Grant(Grant{}), l.Exit(Exit{}), l.Close()))

	l = session(t, t.TempDir(), defaultLimits())
	must(t, l.Close())
	if err := l.Call(Call{}); !errors.Is(err, fs.ErrClosed) {
		t.Fatal(err)
	}
}

func TestOnlyTheOwnerHasAccess(t *testing.T) {
	folder := filepath.Join(t.TempDir(), Folder)
	modes := map[string]fs.FileMode{folder: folderMode, filepath.Join(folder, currentName): fileMode}
	for range 2 { // created, then found too open
		session(t, folder, defaultLimits())
		for name, want := range modes {
			info, err := os.Stat(name)
			must(t, err)
			if info.Mode().Perm() != want {
				t.Errorf("%s has mode %v", name, info.Mode())
			}
			must(t, os.Chmod(name, want|0o066))
		}
	}
}

func TestOnlyRegularFilesAreOpened(t *testing.T) {
	target := filepath.Join(t.TempDir(), "target")
	for want, plant := range map[string]func(string) error{
		"symbolic link":      func(name string) error { return os.Symlink(target, name) },
		"not a regular file": func(name string) error { return unix.Mkfifo(name, fileMode) },
	} {
		folder := t.TempDir()
		must(t, plant(filepath.Join(folder, currentName)))
		_, openErr := Open(folder)
		_, readErr := Verify(folder)
		for _, err := range []error{openErr, readErr} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	}
	if _, err := os.Lstat(target); err == nil {
		t.Error("the link was followed")
	}
}

func TestNothingIsMadeInAnotherUsersFolder(t *testing.T) {
	home := t.TempDir()
	var st unix.Stat_t
	if os.Chown(home, 4242, 4242) != nil || unix.Stat(home, &st) != nil || st.Uid != 4242 {
		t.Skip("only root, outside a jail, can give a folder away")
	}
	for _, folder := range []string{home, filepath.Join(home, Folder)} {
		if _, err := Open(folder); err == nil || !strings.Contains(err.Error(), "another user (uid 4242)") {
			t.Errorf("%s: %v", folder, err)
		}
	}
	if entries, _ := os.ReadDir(home); len(entries) > 0 {
		t.Errorf("made %v", entries)
	}
	must(t, os.Chown(home, 0, 0))
	session(t, filepath.Join(home, Folder), defaultLimits())
}

func TestStartHoldsNoValue(t *testing.T) {
	p := &plan.Plan{Env: []string{"PATH=/bin", "API_TOKEN=made-up=value"}, Policy: []string{"default"}}
	p.Rules.Areas = []pathguard.Area{{Path: "/usr", Zone: pathguard.System}, {Path: "/project", Zone: pathguard.Root}}
	s := StartOf("run", p)
	if !slices.Equal(s.Env, []string{"PATH", "API_TOKEN"}) || !slices.Equal(s.Roots, []string{"/project"}) || !slices.Equal(s.Policy, p.Policy) {
		t.Errorf("%+v", s)
	}
	if StartOf("serve", p).Rules != s.Rules {
		t.Error("the same rules have another digest")
	}
	if p.Rules.GitSettable = []string{"user.name"}; StartOf("run", p).Rules == s.Rules {
		t.Error("other rules have the same digest")
	}
}

func TestGoroutinesShareALog(t *testing.T) {
	folder := t.TempDir()
	l := session(t, folder, small(1000))
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 50 {
				if err := errors.Join(l.Call(Call{}), l.Exit(Exit{})); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	wantWhole(t, folder)
	if n := len(records(t, folder, kindCall, kindExit)); n != 800 {
		t.Errorf("%d records", n)
	}
}

func TestRotationBoundsTheFolder(t *testing.T) {
	folder := t.TempDir()
	setContent(t, folder, "audit-1.jsonl", []byte("not ours"))
	addCalls(t, session(t, folder, small(3)), 200)
	wantWhole(t, folder)
	entries, err := os.ReadDir(folder)
	must(t, err)
	if len(entries) != 5 || string(content(t, folder, "audit-1.jsonl")) != "not ours" {
		t.Errorf("the folder holds %v", entries)
	}
	for _, entry := range entries {
		if size := len(content(t, folder, entry.Name())); size > 2000 {
			t.Errorf("%s has %d bytes", entry.Name(), size)
		}
	}
}

func TestSessionOutlivesTheLogsDeletion(t *testing.T) {
	folder := filepath.Join(t.TempDir(), Folder)
	l := session(t, folder, small(3))
	addCalls(t, l, 20)
	must(t, os.RemoveAll(folder))
	addCalls(t, l, 2)
	if report := wantWhole(t, folder); report.Records != 2 {
		t.Errorf("%+v", report)
	}
}

func TestFloodOfRefusalsKeepsHistory(t *testing.T) {
	const flood = 20000
	folder := t.TempDir()
	l := session(t, folder, defaultLimits())
	addCalls(t, l, 1)
	for range flood {
		must(t, l.Refusal(Refusal{Path: strings.Repeat("x", 4000), Expected: true}))
	}
	if n := total(t, folder, kindDropped); n < flood/2 {
		t.Errorf("a kill now would leave a count of only %d", n)
	}
	must(t, l.Refusal(Refusal{Path: "/project/.env"}))
	must(t, l.Close())

	wantWhole(t, folder)
	kept := records(t, folder, kindRefusal)
	if n := uint64(len(kept)) + total(t, folder, kindDropped); n != flood+1 {
		t.Errorf("%d refusals are accounted for", n)
	}
	if kept[len(kept)-1].Path != "/project/.env" || len(records(t, folder, kindCall)) != 1 {
		t.Error("the flood crowded out another record")
	}
	if size := len(content(t, folder, currentName)); size > 2*burstBytes {
		t.Errorf("the flood took %d bytes", size)
	}
}

func TestAllowanceRefillsUpToItsCap(t *testing.T) {
	var a allowance
	spend := func(age time.Duration) (n int) {
		for a.admit(1024-overhead, age) {
			n += 1024
		}
		return n
	}
	burst, refill := spend(0), spend(32*time.Second)
	if burst != burstBytes || refill != 32*bytesPerSecond {
		t.Errorf("burst %d, refill %d", burst, refill)
	}
	sum := burst + refill
	for day := range time.Duration(100) {
		sum += spend((day + 1) * 24 * time.Hour)
	}
	if sum != sessionBytes {
		t.Errorf("a session got %d bytes", sum)
	}
}

func TestLargestRecordsFitALine(t *testing.T) {
	folder := t.TempDir()
	l := session(t, folder, defaultLimits())
	s := strings.Repeat("\x01", 100000)
	list := slices.Repeat([]string{"\x01"}, 10000)
	must(t, errors.Join(
		l.Start(Start{Command: s, Workdir: s, Roots: list, Backend: s, Env: list, Policy: list, Rules: s}),
		l.Call(Call{Tool: s, Target: s}), l.Refusal(Refusal{Op: s, Path: s, Rule: s, Origin: s}),
		l.Grant(Grant{Kind: s, Target: s, By: s}), l.Exit(Exit{Outcome: s})))
	wantWhole(t, folder)
	all := records(t, folder)
	if got := all[1].Target.String(); len(all) != 5 || got != s[:maxLong]+"[+95904]" {
		t.Errorf("%d records, and a target that ends %q", len(all), got[maxLong:])
	}
	if roots := all[0].Roots; len(roots) != 911 || roots[910].String() != "[+9090]" {
		t.Errorf("%d roots, the last %q", len(roots), roots[len(roots)-1])
	}
}

func TestEveryTearIsRepaired(t *testing.T) {
	folder := t.TempDir()
	addCalls(t, session(t, folder, defaultLimits()), 2)
	data := content(t, folder, currentName)
	for size := range len(data) {
		setContent(t, folder, currentName, data[:size])
		torn := size - bytes.LastIndexByte(data[:size], '\n') - 1
		if report := wantWhole(t, folder); (report.Unfinished != nil) != (torn > 0) {
			t.Fatalf("cut at %d: %+v", size, report)
		}
		l := session(t, folder, defaultLimits())
		addCalls(t, l, 1)
		must(t, l.Close())
		if wantWhole(t, folder).Unfinished != nil || total(t, folder, kindRepair) != uint64(torn) {
			t.Fatalf("cut at %d: %s", size, content(t, folder, currentName))
		}
	}
}

func TestCrashAtEachStepOfARotation(t *testing.T) {
	for name, left := range map[string][]byte{"no new file": nil, "an empty one": {}, "a torn one": []byte(`{"v":1,"ti`)} {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			addCalls(t, session(t, folder, small(2)), 30)
			must(t, os.Rename(filepath.Join(folder, currentName), filepath.Join(folder, archiveName(100))))
			if left != nil {
				setContent(t, folder, currentName, left)
			}
			before := wantWhole(t, folder).Head
			addCalls(t, session(t, folder, small(2)), 1)
			if after := wantWhole(t, folder).Head; after.Seq <= before.Seq {
				t.Errorf("the chain went from %d to %d", before.Seq, after.Seq)
			}
		})
	}
}

func TestDamageIsKeptAndWritingGoesOn(t *testing.T) {
	for _, damage := range [][]byte{[]byte("not a record\n"), make([]byte, maxLineSize), make([]byte, 3*maxLineSize+1)} {
		folder := t.TempDir()
		l := session(t, folder, defaultLimits())
		addCalls(t, l, 2)
		before := append(content(t, folder, currentName), damage...)
		setContent(t, folder, currentName, before)
		addCalls(t, l, 2)
		if r := verify(t, folder); r.Records != 4 || r.FaultCount != 1 || r.Faults[0].Line != 3 {
			t.Errorf("%+v", r)
		}
		if !bytes.HasPrefix(content(t, folder, currentName), before) {
			t.Error("the evidence is gone")
		}
	}
}
