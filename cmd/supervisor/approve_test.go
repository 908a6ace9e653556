package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/approval"
	"supervisor/internal/cli"
	"supervisor/internal/policy"
	"supervisor/internal/terminal"
)

// approver is a user whose terminal has XDG variables, and whose supervisors have none.
type approver struct {
	*testing.T
	home string
}

func (a approver) config() string { return filepath.Join(a.home, ".config/supervisor/config.toml") }

func (a approver) desk(saved ...policy.Grant) *approval.Desk {
	d := approval.NewDesk(approval.Config{
		Folder: filepath.Join(a.home, approval.Folder), Command: "serve", Workdir: "/project", Saved: saved,
		Save:   func(grants []policy.Grant) error { return policy.SaveGrants(a.config(), grants) },
		Forget: func(g policy.Grant) error { return policy.ForgetGrant(a.config(), g) },
	})
	a.Cleanup(d.Close)
	return d
}

func (a approver) post(d *approval.Desk, path string) (id string, g policy.Grant) {
	g = policy.Grant{Tool: "bash", Kind: policy.GrantRead, Target: path}
	return d.Ask(a.Context(), &approval.Question{Tool: "bash", Call: "cat " + path, Key: path, Needs: []approval.Need{{Grant: g}}}).ID, g
}

func (a approver) command(args ...string) *exec.Cmd {
	return child(a.T, "approve", args, "HOME="+a.home, "XDG_STATE_HOME="+a.home+"/state", "XDG_CONFIG_HOME="+a.home+"/config")
}

func (a approver) run(status int, want string, args ...string) []byte {
	a.Helper()
	cmd := a.command(args...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || !strings.Contains(string(out), want) {
		a.Fatalf("approve %v: %v, want %d and %q\n%s", args, err, status, want, out)
	}
	return out
}

func TestApproveListsAnswersAndRevokes(t *testing.T) {
	a := approver{t, t.TempDir()}
	a.run(0, `{"questions":[],"grants":[]}`, "--list", "--json")
	d := a.desk()
	id, grant := a.post(d, "/data/x")
	var listed approvals
	if err := json.Unmarshal(a.run(0, id, "--list", "--json"), &listed); err != nil || listed.Questions[0].Needs[0].Target != "/data/x" {
		t.Fatalf("%+v, %v", listed, err)
	}
	a.run(0, "| cat /data/x", "--list")
	a.run(cli.ExitRefused, `did you mean "always"`, id, "alway")
	a.run(0, "Answered: always", id, "always")
	a.run(cli.ExitRefused, "no question", id, "once")
	a.run(0, approval.GrantID(grant)+"  always   lets bash read /data/x", "--list")

	other := a.desk(grant)
	a.run(0, "held it: 2", "--revoke", approval.GrantID(grant))
	if len(d.Standing())+len(other.Standing()) > 0 {
		t.Error("the grant stands")
	}
	a.run(cli.ExitRefused, "there is no grant", "--revoke", approval.GrantID(grant))

	id, grant = a.post(d, "/data/y")
	a.run(0, "", id, "always")
	d.Close()
	a.run(0, "held it: 0", "--revoke", approval.GrantID(grant))
	a.run(0, "There are no grants", "--list")
}

func TestApproveRefusesBadInput(t *testing.T) {
	a := approver{t, t.TempDir()}
	a.run(cli.ExitRefused, "no terminal")
	for _, args := range [][]string{{"q1"}, {"--list", "q1", "once"}, {"--revoke", "g1", "--list"}} {
		a.run(cli.ExitRefused, "expected supervisor approve", args...)
	}
	id, _ := a.post(a.desk(), "/data/x")
	if err := errors.Join(os.MkdirAll(filepath.Dir(a.config()), 0o700), os.WriteFile(a.config(), []byte("\n[[grants"), 0o600)); err != nil {
		t.Fatal(err)
	}
	a.run(cli.ExitRefused, "config.toml:2", "--list")
	a.run(0, "holds for the session", id, "always")
}

func TestApproveOnATerminal(t *testing.T) {
	a := approver{t, t.TempDir()}
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	master := os.NewFile(uintptr(fd), "pty")
	defer master.Close()
	number, _ := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	_ = unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)
	slave, err := os.OpenFile("/dev/pts/"+strconv.Itoa(int(number)), os.O_RDWR|unix.O_NOCTTY, 0)
	cmd := a.command()
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = slave, slave, slave, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if err = errors.Join(err, master.SetDeadline(time.Now().Add(time.Minute)), cmd.Start()); err != nil {
		t.Fatal(err)
	}
	defer slave.Close()
	screen := bufio.NewReader(master)
	await := func(want, typed string) {
		t.Helper()
		for seen := ""; !strings.HasSuffix(seen, want); {
			c, _, err := screen.ReadRune()
			if seen += string(c); err != nil {
				t.Fatalf("no %q in %q", want, seen)
			}
		}
		_, _ = master.WriteString(typed)
	}

	await("Waiting for questions", "always\r")
	d := a.desk()
	_, grant := a.post(d, "/first")
	await(terminal.PromptText, "session\r")
	await("Answered: session", "")
	id, _ := a.post(d, "/second")
	await("cat /second", "")
	a.run(0, "Answered: no", id, "no")
	await("no longer waits", "")
	id, _ = a.post(d, "/third")
	await("cat /third", "")
	await(terminal.PromptText, "\x03")
	if err := cmd.Wait(); err != nil || !slices.Equal(d.Standing(), []policy.Grant{grant}) {
		t.Errorf("%v, and %v stand", err, d.Standing())
	}
	a.run(0, id, "--list")
}
