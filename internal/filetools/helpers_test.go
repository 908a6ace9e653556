package filetools

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"supervisor/test/seeded"
)

func TestMain(m *testing.M) { seeded.Main(m) }

// plainFS is the file system with no walls.
type plainFS struct{}

func (plainFS) Open(dir int, path string, flags int) (int, error) {
	return unix.Openat(dir, path, flags|unix.O_CLOEXEC, 0)
}

func (fs plainFS) OpenEntry(dir int, _, name string) (int, int64, error) {
	fd, err := fs.Open(dir, name, unix.O_NOFOLLOW|unix.O_NONBLOCK)
	if err != nil {
		return -1, 0, err
	}
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		unix.Close(fd)
		return -1, 0, unix.EINVAL
	}
	return fd, st.Size, nil
}

func (plainFS) MayList(string) bool { return true }

func (plainFS) IsSecret(_, _ string) bool { return false }

func (plainFS) PathOf(dir int) (string, error) {
	return os.Readlink("/proc/self/fd/" + strconv.Itoa(dir))
}

func (fs plainFS) Target(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	target, err := filepath.EvalSymlinks(path)
	if errors.Is(err, unix.ENOENT) {
		target, err = fs.Target(filepath.Dir(path))
		target = filepath.Join(target, filepath.Base(path))
	}
	return target, err
}

func (plainFS) Change(path string, apply func(Store) error) error {
	return apply(func(content ...[]byte) error { return replacePlainly(path, content) })
}

func replacePlainly(path string, content [][]byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), "new")
	if err != nil {
		return err
	}
	defer f.Close()
	for _, piece := range content {
		if _, err := f.Write(piece); err != nil {
			return err
		}
	}
	return os.Rename(f.Name(), path)
}

// walledFS refuses files named .env as secret, and those named closed otherwise.
type walledFS struct{ plainFS }

type wallError string

func (e wallError) Error() string   { return "refused by " + string(e) }
func (e wallError) Refused() string { return string(e) }

func wall(path string) error {
	switch filepath.Base(path) {
	case ".env":
		return wallError(secretRule)
	case "closed":
		return wallError("outside")
	}
	return nil
}

func (fs walledFS) Open(dir int, path string, flags int) (int, error) {
	if err := wall(path); err != nil {
		return -1, err
	}
	return fs.plainFS.Open(dir, path, flags)
}

func (fs walledFS) OpenEntry(dir int, dirPath, name string) (int, int64, error) {
	if err := wall(name); err != nil {
		return -1, 0, err
	}
	return fs.plainFS.OpenEntry(dir, dirPath, name)
}

func (walledFS) IsSecret(_, name string) bool { return name == ".env" }

func (fs walledFS) Target(path string) (string, error) {
	if err := wall(path); err != nil {
		return "", err
	}
	return fs.plainFS.Target(path)
}

// tree maps paths to content.
type tree map[string]string

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// workspace makes files in a new working directory, which is also the home.
func workspace(t testing.TB, files tree) *Tools {
	t.Helper()
	dir := t.TempDir()
	t.Chdir(dir)
	put(t, files)
	return New(walledFS{}, dir)
}

func put(t failer, files tree) {
	t.Helper()
	for path, content := range files {
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, []byte(content), 0o644))
	}
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func equal[T comparable](t failer, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("\n got %#v\nwant %#v", got, want)
	}
}

func wantFile(t failer, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	check(t, err)
	equal(t, string(got), want)
}

func wantError(t failer, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got error %v, want one with %q", err, part)
	}
}

func wantWarning(t failer, warnings []string, part string) {
	t.Helper()
	if !strings.Contains(strings.Join(warnings, "\n"), part) {
		t.Fatalf("got warnings %q, want one with %q", warnings, part)
	}
}
