package session

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"supervisor/internal/cli"
	"supervisor/internal/jail"
	"supervisor/internal/jail/plan"
	"supervisor/internal/network"
)

// launcher starts the jails of one session.
//
// Invariant: nothing that one jail did decides what the next one is. The program may
// lie in the workspace, so it is held by a descriptor, and a root may lie in another,
// so each must lead where it did. Checked by TestRestartIgnoresWhatTheJailChanged.
type launcher struct {
	options cli.Options
	program *cli.Program

	carrier network.Program
	// latest is the setting of the last launch.
	latest *cli.Setting

	// These are from the first launch.
	setting *cli.Setting
	roots   []string
}

func newLauncher(program string, options cli.Options) (*launcher, error) {
	pinned, err := cli.PinProgram(program)
	if err != nil {
		return nil, err
	}
	return &launcher{options: options, program: pinned, carrier: network.PinOwnProgram()}, nil
}

func (l *launcher) launch() (*jail.Jail, *plan.Plan, error) {
	setting, err := l.options.Find()
	if err != nil {
		return nil, nil, err
	}
	roots := setting.Workspace.Roots()
	switch {
	case l.setting == nil:
		l.setting, l.roots = setting, roots
	case !slices.Equal(roots, l.roots) || setting.Workspace.Identity != l.setting.Workspace.Identity:
		return nil, nil, errors.New("a folder of the workspace has moved or changed hands")
	}
	if err := l.program.Check(); err != nil {
		return nil, nil, err
	}
	l.latest = setting
	// A child is born as dumpable as its parent, and only then can an ordinary user write its uid_map.
	setDumpable(1)
	defer setDumpable(0)
	return setting.Launch(l.program.Path())
}

func setDumpable(value uintptr) {
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, value, 0, 0, 0) // it fails only for other values
}
