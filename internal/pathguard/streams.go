package pathguard

import (
	"errors"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// isHandedIn reports an object that was reached by a descriptor and lies on another
// mount than its path suggests: a standard stream from the host.
func (g *Guard) isHandedIn(p *place) bool {
	if p.dir >= 0 || p.path == "" {
		return false
	}
	at, _ := g.Rules().locate(p.path)
	object, _ := identify(p.object, "", unix.AT_EMPTY_PATH)
	area, _ := identify(unix.AT_FDCWD, at.area.Path, 0)
	return object.mount != area.mount
}

// isRefusedForItsPlace tells a wall, or a pipe of another user, from the permission
// bits of one of the jail's own files.
func (g *Guard) isRefusedForItsPlace(p *place, err error) bool {
	_, byRule := errors.AsType[*Refusal](err)
	return byRule || (errors.Is(err, unix.EACCES) && (p.path == "" || g.isHandedIn(p)))
}

// openHeld serves /dev/stdout and its kind when they lead to a file that the user
// handed in from outside. It duplicates the descriptor, so it gives nothing that
// its holder lacks.
func (g *Guard) openHeld(p *place, how How) (int, bool) {
	holder := Caller{thread: p.holder}
	defer holder.Close()
	pid, err := holder.Process()
	if err != nil {
		return -1, false
	}
	fd, err := sys.Borrow(pid, p.heldFD)
	if err != nil {
		fd, err = g.copyOfStream(p)
	}
	if err != nil {
		return -1, false
	}
	var st unix.Stat_t
	held, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	access := held & unix.O_ACCMODE
	if err != nil || held&unix.O_PATH != 0 || (access != unix.O_RDWR && access != how.Flags&unix.O_ACCMODE) ||
		unix.Fstat(fd, &st) != nil || idOf(&st) != idOf(&p.stat) {
		unix.Close(fd)
		return -1, false
	}
	return fd, true
}

// KeepStreams takes over the standard streams of a jail's only command, for where an outer
// seccomp profile, such as Docker's, does not let the guard copy a command's descriptor.
func (g *Guard) KeepStreams(streams []int) { g.streams.Store(&streams) }

func (g *Guard) copyOfStream(p *place) (int, error) {
	if streams := g.streams.Load(); streams != nil {
		for _, stream := range *streams {
			var st unix.Stat_t
			if unix.Fstat(stream, &st) == nil && idOf(&st) == idOf(&p.stat) {
				return unix.FcntlInt(uintptr(stream), unix.F_DUPFD_CLOEXEC, 0)
			}
		}
	}
	return -1, unix.EBADF
}
