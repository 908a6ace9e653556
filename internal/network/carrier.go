package network

import (
	"errors"
	"fmt"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/wire"
	"supervisor/internal/sys"
)

// Program is the carrier's, as it was before the jail began.
//
// Invariant: the supervisor never runs a program that a jail has changed. One that the
// jail can reach is started before any command, and any other only if it is untouched.
type Program struct {
	fd      int
	name    string
	changed unix.Timespec // zero for this very program, which nobody can write while it runs
	err     error
	// InReach says that the jail can write the file.
	InReach bool
}

// PinProgram holds the program at a path. If it is missing, only its use fails.
func PinProgram(path string) Program {
	var st unix.Stat_t
	fd, err := sys.Open(unix.AT_FDCWD, path, unix.O_PATH, 0, 0)
	if err != nil {
		return Program{fd: -1, err: fmt.Errorf("cannot open %s: %w; install it beside the supervisor with \"make install\"", path, err)}
	}
	err = unix.Fstat(fd, &st)
	return Program{fd: fd, name: filepath.Base(path), changed: st.Ctim, err: err}
}

// PinOwnProgram holds the program of this process.
func PinOwnProgram() Program {
	program := PinProgram("/proc/self/exe")
	program.changed = unix.Timespec{}
	return program
}

// Path returns the path to run the program by, unless it has changed.
func (p Program) Path() (string, error) {
	var st unix.Stat_t
	if p.err == nil && p.changed != (unix.Timespec{}) && (unix.Fstat(p.fd, &st) != nil || st.Ctim != p.changed) {
		return "", errors.New(p.name + " has changed since the start; start again")
	}
	return sys.FDPath(p.fd), p.err
}

// carrier is the process that links the network libraries, which every start would otherwise pay for.
type carrier struct {
	pid  int
	conn wire.Conn[Order, Report]
}

func startCarrier(program Program, setup *Setup) (*carrier, *Authorities, error) {
	path, err := program.Path()
	if err != nil {
		return nil, nil, err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	c := &carrier{conn: wire.Conn[Order, Report]{FD: pair[0]}}
	c.pid, err = syscall.ForkExec(path, []string{CarrierName}, &syscall.ProcAttr{
		Dir: "/", Files: []uintptr{uintptr(pair[1]), uintptr(unix.Stderr), uintptr(unix.Stderr)}, Sys: &syscall.SysProcAttr{Setsid: true},
	})
	unix.Close(pair[1])
	if err != nil {
		c.conn.Close()
		return nil, nil, fmt.Errorf("cannot start the proxy: %w", err)
	}
	c.send(&Order{Setup: setup})
	report, _, err := c.conn.Receive()
	switch {
	case err != nil || (report.Ready == nil && report.Failed == nil):
		err = errors.New("the proxy did not start; install both programs from one build")
	case report.Failed != nil:
		err = errors.New(*report.Failed)
	default:
		return c, report.Ready, nil
	}
	c.kill()
	c.conn.Close()
	return nil, nil, err
}

// send needs no check: a dead carrier ends the loop that receives from it.
func (c *carrier) send(order *Order, descriptors ...int) { _ = c.conn.Send(order, descriptors...) }

// kill may be called once.
func (c *carrier) kill() {
	_ = unix.Kill(c.pid, unix.SIGKILL) // it has not been reaped, so the number is still its own
	sys.Reap(c.pid)
}
