package broker

import (
	"strconv"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/filter"
	"supervisor/internal/sys"
)

// chdir tells the guard, which remembers each caller's working directory. Its refusal
// only names a wall that is there anyway.
func (c *call) chdir() (result, error) {
	if err := c.guard.MayEnter(c.caller, c.from); err != nil {
		return result{}, err
	}
	c.guard.ExpectChdir(c.caller)
	return result{kind: proceed}, nil
}

// childAction is rt_sigaction(A: SIGCHLD, B: action). A signal can interrupt a
// trapped call before the broker receives it, and programs do not expect EINTR from
// open. So a handler for the one signal that busy programs get all the time is made
// to restart calls. No wall depends on this.
func (c *call) childAction() (result, error) {
	const ignore = 1
	var action sys.SigAction
	if c.memory.read(c.args[filter.B], sys.BytesOf(&action)) == nil && action.Handler > ignore &&
		action.Flags&sys.SARestart == 0 && c.confirm() == nil {
		action.Flags |= sys.SARestart
		_ = c.memory.write(c.args[filter.B], sys.BytesOf(&action)) // a constant stays as it is
	}
	return result{kind: proceed}, nil
}

// setLimit is prlimit(A: process). Any of init's threads names init, whose limits
// decide whether the guard's own calls succeed. A number that is free now could be
// a new thread of init's by the time the kernel looks.
func (c *call) setLimit() (result, error) {
	target := c.int(filter.A)
	if target != 0 {
		if err := unix.Prlimit(target, unix.RLIMIT_CORE, nil, new(unix.Rlimit)); err != nil {
			return result{}, err
		}
		if c.guard.IsOwnThread(strconv.Itoa(target)) {
			return result{}, unix.EPERM
		}
	}
	return result{kind: proceed}, nil
}
