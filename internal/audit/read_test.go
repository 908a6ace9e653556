package audit

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

// follow runs one step each time that Follow has caught up. It returns the
// numbers of the records that it saw, and how often it was told of a gap.
func follow(t *testing.T, folder string, steps ...func()) (seen []uint64, gaps int) {
	t.Helper()
	err := Follow(folder, func(line Line) error {
		if errors.Is(line.Err, errMissed) {
			gaps++
			return nil
		}
		claim, err := unseal(line.Bytes)
		seen = append(seen, claim.Seq)
		return errors.Join(line.Err, err)
	}, func() error {
		if len(steps) == 0 {
			return io.EOF
		}
		steps[0]()
		steps = steps[1:]
		return nil
	})
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return seen, gaps
}

func TestFollowSeesEachRecordOnce(t *testing.T) {
	folder := filepath.Join(t.TempDir(), Folder)
	add := func(n int) func() { return func() { addCalls(t, session(t, folder, small(3)), n) } }
	tear := func() { setContent(t, folder, currentName, content(t, folder, currentName), []byte(`{"v":1,"torn`)) }
	seen, gaps := follow(t, folder, add(1), add(0), tear, add(2), add(5), add(12), add(12), add(12), add(1))
	for i, seq := range seen {
		if seq != uint64(i+1) {
			t.Fatalf("saw %v", seen)
		}
	}
	if head := wantWhole(t, folder).Head; gaps != 0 || uint64(len(seen)) != head.Seq {
		t.Errorf("saw %d of %d records, and %d gaps", len(seen), head.Seq, gaps)
	}
}

func TestFollowSaysWhenItFellBehind(t *testing.T) {
	folder := t.TempDir()
	l := session(t, folder, small(1))
	seen, gaps := follow(t, folder, func() { addCalls(t, l, 50) })
	if gaps != 1 || seen[0] != 1 || seen[len(seen)-1] != wantWhole(t, folder).Head.Seq {
		t.Errorf("saw %v, and %d gaps", seen, gaps)
	}
}

func TestFollowOutlivesTheLogsDeletion(t *testing.T) {
	folder := filepath.Join(t.TempDir(), Folder)
	l := session(t, folder, small(3))
	add := func() { addCalls(t, l, 2) }
	if seen, _ := follow(t, folder, add, func() { add(); must(t, os.RemoveAll(folder)) }, add); len(seen) != 6 {
		t.Errorf("saw %v", seen)
	}
}
