package pathguard

import (
	"runtime"

	"golang.org/x/sys/unix"
)

type user struct{ uid, gid int }

// ActAs makes the file tools of a guard that root runs on the host use another user's rights.
//
// Precondition: the guard is not yet in use.
func (g *Guard) ActAs(uid, gid int) { g.user = &user{uid, gid} }

// become gives the calling thread those rights until leave. Calls may nest.
func (u *user) become() (leave func()) {
	if u == nil {
		return func() {}
	}
	runtime.LockOSThread()
	// Root can always do these, and has no use for its groups. Each changes only this thread.
	_, _, _ = unix.RawSyscall(unix.SYS_SETGROUPS, 0, 0, 0)
	gid, _ := unix.SetfsgidRetGid(u.gid)
	uid, _ := unix.SetfsuidRetUid(u.uid)
	return func() {
		_, _ = unix.Setfsuid(uid), unix.Setfsgid(gid)
		runtime.UnlockOSThread()
	}
}
