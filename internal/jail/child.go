package jail

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
)

// A child is an init that this process has started itself.
type child struct {
	pid     int
	program string

	mu     sync.Mutex
	reaped bool // its number may be another process's
}

// Launch starts program, the supervisor's main binary, as the init of a new jail on the
// namespace or the seccomp backend. It waits for Build, so that the plan can be made meanwhile.
//
// Precondition: no goroutine ends while it is locked to its thread. The kernel kills
// init when the thread that started it ends.
func Launch(program string, backend plan.Backend, as plan.Identity) (*Jail, error) {
	// Invariant: the jail inherits no descriptor. One that the user's shell left open
	// could be a way past every wall. Checked by the guard case inherited-descriptor.
	if err := unix.CloseRange(3, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return nil, fmt.Errorf("cannot close inherited descriptors: %w; the supervisor needs Linux 5.19 or later", err)
	}
	if backend.SharesHost() {
		return launchOnHost(program, as)
	}
	init, socket, err := startChild(program, backend, namespaceAttributes(as))
	if err != nil {
		return nil, fmt.Errorf("cannot make the jail's namespaces: %w; %s", err, namespaceRemedy())
	}
	return Attach(socket, init), nil
}

// InitEnv is the environment that an init needs on this host.
func InitEnv() []string {
	// With spare processors, Go's scheduler leaves the broker's threads alone while they wait.
	return []string{"GOMAXPROCS=" + strconv.Itoa(min(runtime.NumCPU(), 8)+3)}
}

func startChild(program string, backend plan.Backend, attributes *syscall.SysProcAttr) (init *child, socket int, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, -1, err
	}
	defer unix.Close(pair[1])
	env := InitEnv()
	if backend.SharesHost() {
		// Go preempts by tgkill, from any thread and with its scheduler locked. On a cell's thread that can be a trapped call.
		env = append(env, "GODEBUG=asyncpreemptoff=1")
	}
	pid, err := syscall.ForkExec(program, []string{wire.InitName, backend.String()}, &syscall.ProcAttr{
		Env: env, Files: []uintptr{uintptr(pair[1]), uintptr(unix.Stderr), uintptr(unix.Stderr)}, Sys: attributes,
	})
	if err != nil {
		unix.Close(pair[0])
		return nil, -1, err
	}
	return &child{pid: pid, program: program}, pair[0], nil
}

func (c *child) Prepare(*plan.Plan) error { return nil }

func (c *child) Kill() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.reaped {
		_ = unix.Kill(c.pid, unix.SIGKILL) // it may have exited
	}
}

func (c *child) Wait() { c.reap() }

func (c *child) reap() (status unix.WaitStatus) {
	for errors.Is(unix.Waitid(unix.P_PID, c.pid, nil, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
		continue
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	_, _ = unix.Wait4(c.pid, &status, 0, nil) // it has exited, so this cannot block
	c.reaped = true
	return status
}

// handle returns a pidfd.
func (c *child) handle() (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.reaped {
		return -1, errors.New("the jail has ended")
	}
	return unix.PidfdOpen(c.pid, 0)
}

// credential is nil unless root starts the jail. Root gives up its groups, unless an outer user namespace has pinned them.
func credential(as plan.Identity) *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	return &syscall.Credential{Uid: uint32(as.UID), Gid: uint32(as.GID), NoSetGroups: setting("self/setgroups") == "deny"}
}
