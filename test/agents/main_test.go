//go:build software

// Package agents runs real coding agents against a scripted model, each with a fresh home
// and a made-up key, in a network namespace that has only loopback.
package agents

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"supervisor/test/harness"
)

const (
	installed = "../../.tools/software/agents/node_modules"
	// programsVariable is set only inside the namespace.
	programsVariable = "SUPERVISOR_TEST_AGENTS"
)

func TestMain(m *testing.M) {
	var err error
	if os.Getenv(programsVariable) != "" {
		err = raiseLoopback()
	} else if _, missing := os.Stat(installed); missing == nil && os.Geteuid() == 0 {
		if err = runIsolated(); err == nil {
			return
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	harness.Main(m)
}

// runIsolated runs the tests again, with the agents where an ordinary user can reach them.
func runIsolated() error {
	folder, err := os.MkdirTemp("/var/tmp", "supervisor-agents-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	if out, err := exec.Command("sh", "-c", `chmod 755 "$1" && { cp -al "$0" "$1" || cp -a --remove-destination "$0" "$1"; }`, installed, folder).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), programsVariable+"="+folder+"/node_modules/.bin")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET, Pdeathsig: unix.SIGKILL}
	return cmd.Run()
}

func raiseLoopback() error {
	interfaces, err := net.Interfaces()
	for _, other := range interfaces {
		if other.Flags&net.FlagUp != 0 && other.Flags&net.FlagLoopback == 0 {
			return errors.New("the network namespace has " + other.Name)
		}
	}
	socket, socketErr := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	request, requestErr := unix.NewIfreq("lo")
	if err = errors.Join(err, socketErr, requestErr); err != nil {
		return err
	}
	defer unix.Close(socket)
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// newMachine has the agents on PATH, and no session bus.
func newMachine(t *testing.T, setup harness.Setup) *harness.Machine {
	programs := os.Getenv(programsVariable)
	node, err := exec.LookPath("node")
	if programs == "" || err != nil {
		harness.Missing(t, `root, and the agents of "scripts/install-tools agents"`)
	}
	m := harness.New(t, setup)
	m.Env = append(m.Env, "PATH="+filepath.Dir(m.Program)+":"+programs+":"+filepath.Dir(node)+":/usr/bin:/bin",
		"TMPDIR="+m.Top+"/tmp", "SHELL=/bin/bash", "DBUS_SESSION_BUS_ADDRESS=unix:path="+m.Top+"/no-bus")
	m.Must(`mkdir "$TMPDIR"`)
	return m
}
