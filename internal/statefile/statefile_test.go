package statefile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

func addX(old []byte) ([]byte, error) { return append(old, 'x'), nil }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, path, content string, mode os.FileMode) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	info, err := os.Stat(path)
	must(t, err)
	if string(data) != content || info.Mode() != mode {
		t.Errorf("got %q with mode %v, want %q with %v", data, info.Mode(), content, mode)
	}
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestNoUpdateIsLost(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "state")
	var writers sync.WaitGroup
	for range 20 {
		writers.Go(func() {
			if err := Update(path, addX); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	expect(t, path, strings.Repeat("x", 20), 0o600)
}

func TestALinkAndAModeAreKept(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "target"), filepath.Join(t.TempDir(), "link")
	must(t, os.WriteFile(target, []byte("a"), 0o600))
	must(t, os.Chmod(target, 0o640))
	must(t, os.Symlink(target, link))
	must(t, Update(link, addX))
	expect(t, target, "ax", 0o640)
	expect(t, link, "ax", 0o640)
}

func TestAFailedUpdateChangesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state")
	must(t, os.WriteFile(path, []byte("a"), 0o400))
	broken := errors.New("broken")
	for want, change := range map[string]func([]byte) ([]byte, error){
		"broken":    func([]byte) ([]byte, error) { return nil, broken },
		"1 MiB":     func([]byte) ([]byte, error) { return make([]byte, MaxSize+1), nil },
		"read-only": addX,
	} {
		if err := Update(path, change); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		expect(t, path, "a", 0o400)
	}
}

func TestOnlyARegularFileIsReplaced(t *testing.T) {
	folder := t.TempDir()
	must(t, os.Symlink("gone", folder+"/dangling"))
	must(t, unix.Mkfifo(folder+"/fifo", 0o600))
	for _, path := range []string{folder + "/dangling", folder + "/fifo", folder} {
		if err := Update(path, addX); err == nil {
			t.Errorf("%s was replaced", path)
		}
	}
}
