package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/plan"
	"supervisor/internal/policy"
	"supervisor/internal/secrets"
)

const (
	// commandPatience allows for a password manager that asks its server.
	commandPatience = 10 * time.Second
	// PersonPatience is how long a person has to unlock something.
	PersonPatience = 2 * time.Minute
)

// runCommand returns what a command prints.
//
// Invariant: no jail chooses the program, its folder, or a file that an argument or a
// variable names. Checked by TestCommandIsOutOfTheJailsReach.
func (h *Host) runCommand(from policy.SecretSource, inherited policy.List) ([]byte, error) {
	search, _ := lookup(h.Env, "PATH")
	folders := h.Reach.SearchPath(cmp.Or(search, plan.DefaultPath))
	program, err := h.findProgram(from.Where, folders)
	if err != nil {
		return nil, err
	}
	for _, arg := range from.Args {
		if _, value, ok := strings.Cut(arg, "="); ok && !path.IsAbs(arg) { // as in --config=FILE
			arg = value
		}
		if path.IsAbs(arg) && h.Reach.Covers(arg) {
			return nil, fmt.Errorf("a jailed process could have written its argument %s; move that out of the workspace", arg)
		}
	}
	patience := commandPatience
	if h.Interactive {
		patience = PersonPatience
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	out := &boundedOutput{overflow: cancel}
	cmd := exec.CommandContext(ctx, program, from.Args...)
	cmd.Dir, cmd.Env, cmd.Stdout = "/", h.commandEnv(inherited, folders), out
	// An agent that the command leaves running may keep the output open.
	cmd.WaitDelay = time.Second / 2
	defer h.attach(cmd)()
	switch err := cmd.Run(); {
	case out.isFull:
		return nil, fmt.Errorf("%w; make it print only the secret", secrets.ErrTooLarge)
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return out.data, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("it did not finish in %v; if it waits for you to sign in or unlock it, do that first", patience)
	default:
		return nil, fmt.Errorf("it failed (%w); run it yourself to see why, and list any variable that it needs under env.secret_commands", err)
	}
}

// attach gives a command the terminal if a person is there, and returns what puts the terminal back.
// Otherwise its messages are dropped: they may repeat the value, and our standard error is often a log.
func (h *Host) attach(cmd *exec.Cmd) (restore func()) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL}
	if h.Interactive {
		if tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0); err == nil {
			cmd.Stdin, cmd.Stderr = tty, tty
			modes, err := unix.IoctlGetTermios(int(tty.Fd()), unix.TCGETS)
			return func() {
				if err == nil {
					_ = unix.IoctlSetTermios(int(tty.Fd()), unix.TCSETS, modes) // the terminal may be gone
				}
				tty.Close()
			}
		}
	}
	cmd.SysProcAttr.Setsid = true
	cmd.Cancel = func() error { return unix.Kill(-cmd.Process.Pid, unix.SIGKILL) }
	return func() {}
}

func (h *Host) findProgram(name string, folders []string) (string, error) {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		name = path.Join("/", h.Home, rest)
	}
	if path.IsAbs(name) {
		folders = []string{""}
	}
	for _, folder := range folders {
		program, err := exec.LookPath(folder + "/" + strings.TrimPrefix(name, "/"))
		if err != nil {
			continue
		}
		if h.Reach.Covers(program) {
			return "", fmt.Errorf("a jailed process could have written %s; install it outside every workspace", program)
		}
		return program, nil
	}
	return "", errors.New("there is no such program outside the workspace; install it, or write its full path")
}

// commandEnv takes each value for a path, which the command would follow from "/".
func (h *Host) commandEnv(inherited policy.List, folders []string) []string {
	// An empty PATH means the current folder.
	env := []string{"PATH=" + plan.DefaultPath}
	if len(folders) > 0 {
		env[0] = "PATH=" + strings.Join(folders, ":")
	}
	if bus, err := FindBus(h.Env); err == nil && !h.reachesBus(bus) {
		env = append(env, busVariable+"="+bus.Address())
	}
	for _, variable := range h.Env {
		name, value, _ := strings.Cut(variable, "=")
		isListed := slices.ContainsFunc(inherited, func(entry policy.Entry) bool { return policy.NamesVariable(entry.Value, name) })
		// A passphrase is asked on the display. With no person at a terminal, a project's .env may have named one on another host.
		isRemote := name == "DISPLAY" && !strings.HasPrefix(value, ":") && !h.Interactive
		if isListed && !isRemote && name != "PATH" && name != busVariable && !h.Reach.Covers("/"+value) {
			env = append(env, variable)
		}
	}
	return env
}

type boundedOutput struct {
	data     []byte
	isFull   bool
	overflow func()
}

func (b *boundedOutput) Write(data []byte) (int, error) {
	if b.isFull = len(b.data)+len(data) > secrets.MaxInput; b.isFull {
		b.overflow()
		return 0, secrets.ErrTooLarge
	}
	b.data = append(b.data, data...)
	return len(data), nil
}
