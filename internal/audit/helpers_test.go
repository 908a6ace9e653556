package audit

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// small rotates after a few records, and waits out any load on the machine.
func small(archives int) limits {
	return limits{fileSize: 1500, archives: archives, patience: time.Minute}
}

func session(t testing.TB, folder string, bounds limits) *Log {
	t.Helper()
	l, err := open(folder, bounds)
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func addCalls(t testing.TB, l *Log, n int) {
	t.Helper()
	for i := range n {
		must(t, l.Call(Call{ID: uint64(i + 1), Tool: "bash", Target: "make test"}))
	}
}

func verify(t testing.TB, folder string) *Report {
	t.Helper()
	report, err := Verify(folder)
	must(t, err)
	return report
}

func wantWhole(t testing.TB, folder string) *Report {
	t.Helper()
	report := verify(t, folder)
	if !report.Whole() {
		t.Fatalf("the log is not whole: %v", report.Faults)
	}
	return report
}

// records returns the records of the given kinds, or of all. Every line must be one.
func records(t testing.TB, folder string, kinds ...string) (all []fields) {
	t.Helper()
	must(t, Read(folder, func(line Line) error {
		must(t, line.Err)
		r, err := Parse(line.Bytes)
		must(t, err)
		if len(kinds) == 0 || slices.Contains(kinds, r.fields.Kind) {
			all = append(all, r.fields)
		}
		return nil
	}))
	return all
}

func total(t testing.TB, folder, kind string) (sum uint64) {
	t.Helper()
	for _, r := range records(t, folder, kind) {
		sum += r.Count
	}
	return sum
}

func content(t testing.TB, folder, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(folder, name))
	must(t, err)
	return data
}

func setContent(t testing.TB, folder, name string, parts ...[]byte) {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(folder, name), bytes.Join(parts, nil), fileMode))
}

func linesOf(t testing.TB, folder, name string) [][]byte {
	t.Helper()
	return slices.Collect(bytes.Lines(content(t, folder, name)))
}

func copyOf(t testing.TB, folder string) string {
	t.Helper()
	duplicate := t.TempDir()
	must(t, os.CopyFS(duplicate, os.DirFS(folder)))
	return duplicate
}
