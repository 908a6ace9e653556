package jail

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/traces"
	"supervisor/internal/jail/wire"
	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
)

// hostInit is the init of a jail that shares the host. It ends its jail itself. If it
// is killed, this process inherits the jail's processes, and finishes the job.
type hostInit struct {
	*child
	as     plan.Identity
	folder string
	swept  sync.WaitGroup
}

// orphans is held while they are killed, so that no other thread reaps one and frees its number.
var orphans sync.Mutex

func launchOnHost(program string, as plan.Identity) (*Jail, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("cannot become the reaper of the jail's processes: %w", err)
	}
	init, socket, err := startChild(program, plan.Seccomp, &syscall.SysProcAttr{Setsid: true, Credential: credential(as)})
	if errors.Is(err, unix.EPERM) {
		return nil, fmt.Errorf("cannot start the jail as user %d: %w; root needs the capabilities SETUID and SETGID for that, so keep them or run as another user", as.UID, err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot start the jail's init: %w", err)
	}
	return Attach(socket, &hostInit{child: init, as: as}), nil
}

func (h *hostInit) Prepare(p *plan.Plan) error {
	h.folder = p.Rules.Folder
	h.swept.Go(func() { h.asUser(traces.Sweep) })
	return nil
}

func (h *hostInit) Wait() {
	if status := h.reap(); !status.Exited() || status.ExitStatus() != 0 {
		killOrphans()
	}
	if h.swept.Wait(); h.folder != "" && unix.Access(h.folder, unix.F_OK) == nil {
		h.asUser(traces.Remove)
	}
}

// asUser gives root no more rights than the jail had, whose user can change the ledger.
func (h *hostInit) asUser(clean func(folder string)) {
	if h.as.UID == unix.Geteuid() {
		clean(h.folder)
		return
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const keep = ^uintptr(0)
	// The raw call changes only this thread.
	if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, keep, uintptr(h.as.UID), keep); errno == 0 {
		clean(h.folder)
		_, _, _ = unix.RawSyscall(unix.SYS_SETRESUID, keep, 0, keep) // the saved user is still root
	}
}

// Remount has nothing to do: the host's files are in place, and errands reach them.
func (h *hostInit) Remount(change *plan.Remount) ([]string, error) {
	return make([]string, change.Steps()), nil
}

// killOrphans kills and reaps what dead inits have left to this process: its children that
// are under a command's filters.
func killOrphans() {
	orphans.Lock()
	defer orphans.Unlock()
	self := unix.Getpid()
	own := filtersOf(self)
	for found := true; found; {
		found = false
		sys.EachProcess(func(pid int) {
			stat, _ := sys.StatOf(pid) // one that is gone has no parent
			if stat.Parent == self && filtersOf(pid) >= own+2 {
				_, _ = unix.Kill(-stat.Group, unix.SIGKILL), unix.Kill(pid, unix.SIGKILL) // it may have ended
				_, _ = unix.Wait4(pid, nil, unix.WALL, nil)
				found = true
			}
		})
	}
}

// filtersOf counts a process's seccomp filters. Init has one more than the supervisor, and a command two.
func filtersOf(pid int) uint64 {
	count, _ := sys.StatusOf(pid).Number("Seccomp_filters", 10) // one that is gone has none
	return count
}

// OnErrands names who makes the calls on lent paths of a jail that shares the host. It may block.
func (j *Jail) OnErrands(run func(*pathguard.Errand) (int, error)) { j.errands.Store(&run) }

// Announce reports a refusal of an errand's that came after its file was closed.
func (j *Jail) Announce(refusal *pathguard.Refusal) { j.refused(0, refusal, 0) }

func (j *Jail) runErrand(question uint64, errand *pathguard.Errand) {
	answer := &wire.Request{Answer: &wire.Answer{Question: question}}
	fd, err := -1, error(unix.EACCES)
	if run := j.errands.Load(); run != nil {
		fd, err = (*run)(errand)
	}
	switch {
	case err != nil:
		answer.Answer.Refused, _ = errors.AsType[*pathguard.Refusal](err)
		answer.Answer.Errno = sys.Errno(err)
		j.send(answer)
	case fd >= 0:
		j.send(answer, fd)
		unix.Close(fd)
	default:
		j.send(answer)
	}
}
