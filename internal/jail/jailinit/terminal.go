package jailinit

import (
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/wire"
	"supervisor/internal/sys"
)

// openTerminal makes the jail's terminal and returns its master side. Init leads
// the session and the command is a job in it, because the kernel does not let
// Ctrl-Z stop a session's leader.
func (s *server) openTerminal(t *wire.Terminal) (int, error) {
	if s.terminal >= 0 {
		return -1, errors.New("the jail already has a terminal")
	}
	s.outliveTerminal()
	master, err := sys.Open(unix.AT_FDCWD, "/dev/ptmx", unix.O_RDWR, 0, 0)
	if err == nil {
		if s.terminal, err = openSlave(master, t); err != nil {
			unix.Close(master)
		}
	}
	if err != nil {
		return -1, fmt.Errorf("make a terminal: %w", err)
	}
	s.guard.AdoptTerminal(master)
	return master, nil
}

func openSlave(master int, t *wire.Terminal) (int, error) {
	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return -1, err
	}
	fd, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC)
	if errno != 0 {
		return -1, errno
	}
	slave := int(fd)
	var modes unix.Termios
	copy(sys.BytesOf(&modes), t.Modes)
	err := errors.Join(unix.IoctlSetTermios(slave, unix.TCSETS, &modes), unix.IoctlSetWinsize(slave, unix.TIOCSWINSZ, &t.Size),
		unix.IoctlSetInt(slave, unix.TIOCSCTTY, 0))
	if err != nil {
		unix.Close(slave)
		return -1, err
	}
	return slave, nil
}

// setForeground moves a stopped command to the front or the back, and continues it.
// At the back, its next use of the terminal stops it, which tells the supervisor
// that it wants the keyboard.
func (s *server) setForeground(c *command, front bool) {
	group := unix.Getpid()
	if front {
		group = c.pid
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer sys.BlockSignal(unix.SIGTTOU)()
	_ = unix.IoctlSetPointerInt(s.terminal, unix.TIOCSPGRP, group) // the command may be gone
	c.signal(wire.Signal{Number: unix.SIGCONT, Group: true})
}
