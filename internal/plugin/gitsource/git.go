package gitsource

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/sys/unix"

	"supervisor/policies"
)

// The bounds of one fetch. Ignored folders come along, so the download may be larger than a package.
const (
	MaxDownload = 64 << 20
	Patience    = 2 * time.Minute
	maxMemory   = 1 << 30
	maxMessage  = 2048
)

var errTooMuchOutput = errors.New("the repository lists too many files; publish the plugin in a repository of its own")

// Git runs git on a repository of our own, with no configuration but ours.
type Git struct {
	// Folder is empty and out of every jail's reach, as is each folder of Path.
	Folder string
	Path   []string
	Env    []string
}

func (g Git) program() (string, error) {
	for _, folder := range g.Path {
		if program, err := exec.LookPath(folder + "/git"); err == nil {
			return program, nil
		}
	}
	return "", errors.New("git is not on PATH outside the workspace; install it, or import a folder")
}

func (g Git) environment(protocol string) ([]string, error) {
	var listed struct{ Inherited []string }
	if err := toml.NewDecoder(strings.NewReader(policies.PluginGit)).DisallowUnknownFields().Decode(&listed); err != nil {
		return nil, err
	}
	env := []string{
		"PATH=" + strings.Join(g.Path, ":"), "HOME=" + g.Folder, "TMPDIR=" + g.Folder, "GIT_DIR=" + g.Folder, "LC_ALL=C",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_TERMINAL_PROMPT=0", "GIT_NO_LAZY_FETCH=1", "GIT_NO_REPLACE_OBJECTS=1",
		"GIT_ALLOW_PROTOCOL=" + protocol,
	}
	for _, variable := range g.Env {
		if name, _, _ := strings.Cut(variable, "="); slices.Contains(listed.Inherited, name) {
			env = append(env, variable)
		}
	}
	return env, nil
}

// run returns at most limit bytes of output. The kernel bounds what git and its children write and allocate.
func (g Git) run(ctx context.Context, protocol string, input []byte, limit int, args ...string) ([]byte, error) {
	program, err := g.program()
	if err != nil {
		return nil, err
	}
	env, err := g.environment(protocol)
	if err != nil {
		return nil, err
	}
	limited, stop := context.WithCancel(ctx)
	defer stop()
	// A limit that cannot be set is lower already. The units are 512 and 1024 bytes.
	script := "{ ulimit -c 0; ulimit -f " + strconv.Itoa(MaxDownload/512) + "; ulimit -d " + strconv.Itoa(maxMemory/1024) + `; } 2>/dev/null; exec "$@"`
	cmd := exec.CommandContext(limited, "/bin/sh", append([]string{"-c", script, "sh", program}, args...)...)
	out, said := &bounded{limit: limit, overflow: stop}, &bounded{limit: maxMessage}
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = g.Folder, env, bytes.NewReader(input), out, said
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: unix.SIGKILL}
	cmd.Cancel = func() error { return unix.Kill(-cmd.Process.Pid, unix.SIGKILL) }
	cmd.WaitDelay = time.Second
	switch err := cmd.Run(); {
	case out.isFull:
		return nil, errTooMuchOutput
	case err == nil:
		return out.data, nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, errors.New("git did not finish in time; try again, or clone it yourself and import that folder")
	case ctx.Err() != nil:
		return nil, errors.New("interrupted; nothing was imported")
	case g.isFull():
		return nil, errors.New("the commit is larger than 64 MiB; publish the plugin in a repository of its own")
	default:
		return nil, explain(cmp.Or(strings.Join(strings.Fields(strings.ReplaceAll(string(said.data), "fatal: ", "")), " "), err.Error()))
	}
}

// isFull reports whether the kernel cut a download off, which git does not say.
func (g Git) isFull() bool {
	packs, _ := os.ReadDir(g.Folder + "/objects/pack") // there may be none yet
	return slices.ContainsFunc(packs, func(pack os.DirEntry) bool {
		info, err := pack.Info()
		return err == nil && info.Size() >= MaxDownload
	})
}

// remedies go by a part of git's message.
var remedies = [...]struct{ cause, remedy string }{
	{"remote ref", "give a branch, a tag or a commit's full hash"},
	{"not our ref", "give a branch, a tag or a commit's full hash"},
	{"prompts disabled", "check the name; clone a private repository yourself, and import that folder"},
}

func explain(message string) error {
	remedy := "check the URL, or clone it yourself and import that folder"
	for _, known := range remedies {
		if strings.Contains(message, known.cause) {
			remedy = known.remedy
		}
	}
	return fmt.Errorf("git says: %s; %s", message, remedy)
}

// A bounded keeps the start of what is written to it.
type bounded struct {
	data     []byte
	limit    int
	isFull   bool
	overflow func()
}

func (b *bounded) Write(data []byte) (int, error) {
	room := b.limit - len(b.data)
	b.data = append(b.data, data[:min(room, len(data))]...)
	if b.isFull = b.isFull || len(data) > room; b.isFull && b.overflow != nil {
		b.overflow()
	}
	return len(data), nil
}
