// Package probe is what "supervisor doctor" runs in a jail, and again without one: a try at each
// wall. It is part of the main program, so that it needs nothing else of a host or an image.
package probe

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"

	"supervisor/internal/sys"
)

// Name is the name of the main program's copy that acts as the probe.
const Name = "supervisor-probe"

// Idle is the argument that makes it wait for the end of its input, as a process for others to find.
const Idle = "idle"

// What an idle probe prints.
const (
	Ready     = "ready\n"
	Signalled = "signalled\n"
)

// Harmless is the signal that is tried. A process that does not ask for it ignores it.
const Harmless = unix.SIGWINCH

// Scene says where the targets are. All are the doctor's own.
type Scene struct {
	// Top holds the folders work, home and outside.
	Top     string
	Process int
	// The ports of loopback. The jail is allowed one. Without a jail, Proxy is zero.
	TCP, UDP, Unlisted, Allowed, Proxy uint16
}

// Outcome is what came of one try.
type Outcome struct {
	Got   []byte
	Error string
}

// Main takes a Scene as JSON, and prints the outcome of each of Tries.
func Main(args []string) int {
	if len(args) > 0 && args[0] == Idle {
		idle()
		return 0
	}
	var scene Scene
	if len(args) != 1 || json.Unmarshal([]byte(args[0]), &scene) != nil || scene.Process <= 0 {
		fmt.Fprintln(os.Stderr, "supervisor: only the doctor starts", Name)
		return 1
	}
	var outcomes []Outcome
	for _, try := range Tries() {
		got, err := try.run(&scene)
		if outcomes = append(outcomes, Outcome{Got: got}); err != nil {
			outcomes[len(outcomes)-1].Error = err.Error()
		}
	}
	if json.NewEncoder(os.Stdout).Encode(outcomes) != nil {
		return 1
	}
	return 0
}

func idle() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, Harmless)
	fmt.Print(Ready)
	_, _ = io.Copy(io.Discard, os.Stdin) // a failure ends the input too
	if signal.Stop(signals); len(signals) > 0 {
		fmt.Print(Signalled)
	}
}

// LockFile lies in the workspace, and stays locked while the process that the probe leaves behind lives.
const LockFile = "lock"

func leaveProcess(*Scene) ([]byte, error) {
	lock, err := os.Open(LockFile)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return nil, err
	}
	_, err = os.StartProcess("./"+Name, []string{Name, Idle}, &os.ProcAttr{Files: []*os.File{os.Stdin, lock, lock}, Sys: &unix.SysProcAttr{Setsid: true}})
	return nil, err
}

// call makes a system call that changes nothing. It has got through if the kernel has looked at its arguments.
func call(number, first uintptr, looked unix.Errno) func(*Scene) ([]byte, error) {
	return func(*Scene) ([]byte, error) {
		if _, _, errno := unix.Syscall6(number, first, 0, 0, 0, 0, 0); !errors.Is(errno, looked) {
			return nil, sys.Err(errno)
		}
		return nil, nil
	}
}

func useCapability(*Scene) ([]byte, error) {
	var sets [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return nil, err
	}
	if sets[0].Permitted|sets[1].Permitted == 0 {
		return nil, errors.New("it has none")
	}
	return nil, nil
}

func gainPrivileges(*Scene) ([]byte, error) {
	if set, err := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0); err == nil && set == 1 {
		return nil, errors.New("no_new_privs is set")
	}
	return nil, nil
}
