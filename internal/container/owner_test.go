package container

import (
	"os/exec"
	"testing"

	"supervisor/internal/sys"
)

func TestOnlyADeadOwnersNamesAreOrphans(t *testing.T) {
	me := self()
	child := exec.Command("sleep", "100")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	other := me
	other.pid = child.Process.Pid
	stat, _ := sys.StatOf(other.pid)
	other.start = stat.Start
	if me.isOrphan(other.name(1)) {
		t.Error("a living owner is taken for dead")
	}
	_, _ = child.Process.Kill(), child.Wait()

	reused, rebooted, elsewhere := me, me, other
	reused.start++
	rebooted.boot++
	elsewhere.place++
	for name, want := range map[string]bool{
		me.name(0): false, other.name(1): true, reused.name(1): true, rebooted.name(1): true,
		elsewhere.name(1): false, other.name(1) + "-copy": false, "supervisor-db": false,
	} {
		if me.isOrphan(name) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}

func FuzzOwnerOf(f *testing.F) {
	f.Add(self().name(3))
	f.Add("supervisor-1-0-0--1-0-0")
	f.Fuzz(func(t *testing.T, name string) {
		// A signal to a number below one would go to a whole group.
		if o, ok := ownerOf(name); ok && (o.pid <= 0 || o.name(0)[:len(o.name(0))-1] != name[:len(o.name(0))-1]) {
			t.Errorf("%q gives %+v", name, o)
		}
	})
}
