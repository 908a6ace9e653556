package pathguard

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// While the guard awaits a close, every call in the jail takes its locks.
func TestADeletedDraftIsNotAwaitedForEver(t *testing.T) {
	top := newBusyTop(t, 0)
	top.must(os.Mkdir(top.at(".git"), 0o755))
	create := func(name string) int {
		fd, err := top.guard.Open(nil, Name{Dir: unix.AT_FDCWD, Untrusted: top.at(name)}, How{Flags: unix.O_WRONLY | unix.O_CREAT, Mode: 0o644})
		top.must(err)
		return fd
	}
	deleted := create(".git/config")
	top.must(os.Remove(top.at(".git/config")))
	kept := create(".git/config.worktree")
	unix.Close(deleted)
	if top.guard.Settle(); !top.guard.AwaitsClose() {
		t.Error("the open draft is not awaited")
	}
	unix.Close(kept)
	if top.guard.Settle(); top.guard.AwaitsClose() {
		t.Error("a draft is still awaited")
	}
}
