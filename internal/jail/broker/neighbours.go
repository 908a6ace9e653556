package broker

import (
	"strconv"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/filter"
	"supervisor/internal/sys"
)

// Without a PID namespace, the broker lets a call name only the jail's own processes, and not init.
// A number is no pointer, so the caller cannot change it after the check.

// mayReach answers as if the processes outside did not exist.
func (c *call) mayReach(pid int) error {
	switch {
	case pid <= 0, pid == int(c.memory): // the caller itself, or what the kernel will reject
		return nil
	case !c.guard.IsInJail(pid):
		return unix.ESRCH
	case c.guard.IsOwnThread(strconv.Itoa(pid)):
		return unix.EPERM
	}
	return nil
}

// mayReachGroup admits a group that holds a process of the jail's. Init leads its own
// session, so no group holds both those and others, and none may join init's.
func (c *call) mayReachGroup(group int) error {
	if group == 0 {
		return nil
	}
	if leads, err := unix.Getpgid(group); err == nil && leads == group {
		return c.mayReach(group)
	}
	for _, pid := range sys.Descendants() {
		if in, err := unix.Getpgid(pid); err == nil && in == group {
			return nil
		}
	}
	return unix.ESRCH
}

func proceedUnless(err error) (result, error) { return result{kind: proceed}, err }

// onProcess is a call whose A is a process or thread.
func (c *call) onProcess() (result, error) { return proceedUnless(c.mayReach(c.int(filter.A))) }

// kill is kill(A: process or group, B: signal).
func (c *call) kill() (result, error) {
	target := c.int(filter.A)
	switch {
	case target == unix.Getpid(): // as in a namespace, init takes no notice
		return result{}, nil
	case target > 0:
		return c.onProcess()
	case target != -1:
		return proceedUnless(c.mayReachGroup(-target))
	}
	own, err := c.caller.Process()
	if err != nil {
		return result{}, err
	}
	err = unix.ESRCH
	for _, pid := range sys.Descendants() {
		if pid != own && c.guard.IsInJail(pid) && unix.Kill(pid, unix.Signal(c.int(filter.B))) == nil {
			err = nil
		}
	}
	return result{}, err
}

// setOwner is fcntl(A, B: F_SETOWN, C: process or group).
func (c *call) setOwner() (result, error) {
	if owner := c.int(filter.C); owner < 0 {
		return proceedUnless(c.mayReachGroup(-owner))
	}
	return proceedUnless(c.mayReach(c.int(filter.C)))
}

// setGroup is setpgid(A, B: group).
func (c *call) setGroup() (result, error) {
	if c.int(filter.B) == unix.Getpid() {
		return result{}, unix.EPERM
	}
	return result{kind: proceed}, nil
}

const ioPriorityOfProcess = 1 // IOPRIO_WHO_PROCESS

// setPriority makes the handler of setpriority or ioprio_set(A: kind, B: target), which number their kinds differently.
func setPriority(process int) func(*call) (result, error) {
	return func(c *call) (result, error) {
		switch c.int(filter.A) {
		case process:
			return proceedUnless(c.mayReach(c.int(filter.B)))
		case process + 1:
			return proceedUnless(c.mayReachGroup(c.int(filter.B)))
		}
		return result{}, unix.EPERM // all of a user's
	}
}
