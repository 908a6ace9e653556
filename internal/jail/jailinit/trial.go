package jailinit

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/filter"
	"supervisor/internal/jail/floor"
	"supervisor/internal/jail/plan"
)

// errTried ends an init that was only asked whether it could build a jail, and could.
var errTried = errors.New("the trial succeeded")

// try does what a host is known to refuse. The process is of no use afterwards.
func try(backend string) error {
	if backend == plan.Namespace.String() {
		if err := floor.TryMounts(); err != nil {
			return err
		}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("set no_new_privs: %w", err)
	}
	if _, err := installTraps(0); err != nil {
		return err
	}
	return errTried
}

func installTraps(variant filter.Variant) (listener int, err error) {
	listener, err = filter.InstallTraps(variant)
	switch {
	case errors.Is(err, unix.EBUSY), errors.Is(err, unix.EPERM):
		return -1, errors.New("an outer sandbox holds the only seccomp listener, so file calls cannot be guarded; run the supervisor outside it")
	case err != nil:
		return -1, fmt.Errorf("load the seccomp trap filter: %w; it needs Linux 5.19 or later", err)
	}
	return listener, nil
}
