// Package containerd runs a containerd of its own for tests and benchmarks, and makes images for it.
package containerd

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Namespace is not the default one, since runc and the cgroups are shared with the machine's own daemon.
const Namespace = "supervisor-tests"

// Group may use the socket. It is nobody's.
const Group = 65534

const config = `version = 2
root = "%[1]s/root"
state = "%[1]s/state"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
[grpc]
address = "%[1]s/containerd.sock"
gid = %[2]d
`

// Daemon is a containerd that keeps all it has in Folder.
type Daemon struct {
	Folder, Address string
	process         *exec.Cmd
}

// Start needs root.
func Start() (*Daemon, error) {
	folder, err := os.MkdirTemp("/var/tmp", "supervisor-containerd-")
	if err != nil {
		return nil, err
	}
	d := &Daemon{Folder: folder, Address: folder + "/containerd.sock"}
	err = errors.Join(os.Chmod(folder, 0o755), os.WriteFile(folder+"/config.toml", fmt.Appendf(nil, config, folder, Group), 0o644))
	if err == nil {
		err = d.Restart()
	}
	if err != nil {
		return nil, errors.Join(err, d.Stop())
	}
	return d, nil
}

// Restart starts the daemon again after Kill.
func (d *Daemon) Restart() error {
	log, err := os.OpenFile(d.Folder+"/log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	process := exec.Command("containerd", "--config", d.Folder+"/config.toml")
	process.Stdout, process.Stderr = log, log
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := process.Start(); err != nil {
		return err
	}
	d.process = process
	for range 6000 {
		if conn, err := net.Dial("unix", d.Address); err == nil {
			conn.Close()
			_, err = d.Ctr("version")
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
	said, _ := os.ReadFile(log.Name()) // it only adds to the error
	return fmt.Errorf("containerd did not start:\n%s", said)
}

// Kill ends the daemon as a crash would.
func (d *Daemon) Kill() {
	if d.process != nil {
		_, _ = d.process.Process.Kill(), d.process.Wait() // either only says that it is dead
		d.process = nil
	}
}

// Stop ends the daemon with its tasks, and removes its folder.
func (d *Daemon) Stop() error {
	if d.process != nil {
		tasks, _ := d.Ctr("tasks", "ls", "-q") // a task that stays keeps the folder, which is reported
		for task := range strings.FieldsSeq(tasks) {
			_, _ = d.Ctr("tasks", "rm", "-f", task)
		}
	}
	d.Kill()
	return os.RemoveAll(d.Folder)
}

// Env leads the supervisor and ctr to this daemon.
func (d *Daemon) Env() []string {
	return []string{"CONTAINERD_ADDRESS=" + d.Address, "CONTAINERD_NAMESPACE=" + Namespace}
}

// Command prepares a run of ctr.
func (d *Daemon) Command(args ...string) *exec.Cmd {
	return exec.Command("ctr", append([]string{"--address", d.Address, "--namespace", Namespace}, args...)...)
}

// Ctr returns what ctr prints.
func (d *Daemon) Ctr(args ...string) (string, error) { return output(d.Command(args...)) }

func output(cmd *exec.Cmd) (string, error) {
	var complaint strings.Builder
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", filepath.Base(cmd.Path), err, &complaint)
	}
	return strings.TrimSpace(string(out)), err
}

// Leftovers returns the containers, tasks, leases and writable snapshots that the daemon has.
func (d *Daemon) Leftovers() (left []string, err error) {
	for _, list := range [...]string{"containers ls -q", "tasks ls -q", "leases ls -q", "snapshots ls"} {
		out, err := d.Ctr(strings.Fields(list)...)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(out) {
			if list != "snapshots ls" || strings.Contains(line, "Active") || strings.Contains(line, "View") {
				left = append(left, strings.Fields(list)[0]+": "+strings.TrimSpace(line))
			}
		}
	}
	return left, nil
}

// AwaitClean waits until there are no Leftovers. A supervisor that was killed cannot wait for that itself.
func (d *Daemon) AwaitClean(limit time.Duration) error {
	for deadline := time.Now().Add(limit); ; time.Sleep(50 * time.Millisecond) {
		if left, err := d.Leftovers(); err != nil || len(left) == 0 {
			return err
		} else if time.Now().After(deadline) {
			return fmt.Errorf("containerd still has %q", left)
		}
	}
}
