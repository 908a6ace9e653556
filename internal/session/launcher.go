package session

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"supervisor/internal/cli"
	"supervisor/internal/jail"
	"supervisor/internal/jail/plan"
	"supervisor/internal/network"
	"supervisor/internal/sys"
)

// launcher starts the jails of one session.
//
// Invariant: nothing that one jail did decides what the next one is. The program may
// lie in the workspace, so it is held by a descriptor, and a root may lie in another,
// so each must lead where it did. Checked by TestRestartIgnoresWhatTheJailChanged.
type launcher struct {
	options cli.Options
	program string
	// digest notices a write to the program in place, which is possible once no init runs it.
	digest []byte

	carrier network.Program
	// latest is the setting of the last launch.
	latest *cli.Setting

	// These are from the first launch.
	setting *cli.Setting
	roots   []string
}

func newLauncher(program string, options cli.Options) (*launcher, error) {
	fd, err := sys.Open(unix.AT_FDCWD, program, unix.O_PATH, 0, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w; install it beside this program with \"make install\"", program, err)
	}
	return &launcher{options: options, program: sys.FDPath(fd), carrier: network.PinOwnProgram()}, nil
}

func (l *launcher) launch() (*jail.Jail, *plan.Plan, error) {
	setting, err := l.options.Find()
	if err != nil {
		return nil, nil, err
	}
	roots, digest := setting.Workspace.Roots(), digestOf(l.program)
	switch {
	case l.setting == nil:
		l.setting, l.roots, l.digest = setting, roots, digest
	case !slices.Equal(roots, l.roots) || setting.Workspace.Identity != l.setting.Workspace.Identity:
		return nil, nil, errors.New("a folder of the workspace has moved or changed hands")
	case !bytes.Equal(digest, l.digest):
		return nil, nil, errors.New("the supervisor's program has been overwritten")
	}
	l.latest = setting
	// A child is born as dumpable as its parent, and only then can an ordinary user write its uid_map.
	setDumpable(1)
	defer setDumpable(0)
	return setting.Launch(l.program)
}

func setDumpable(value uintptr) {
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, value, 0, 0, 0) // it fails only for other values
}

// digestOf is nil for a file that cannot be read.
func digestOf(path string) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return nil
	}
	return hash.Sum(nil)
}
