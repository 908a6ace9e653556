package jailinit

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/floor"
	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
)

// Lend changes the mounts of a running jail, once, and returns its exit status. It
// answers with a message for each mount, which is empty if that succeeded.
//
// It runs in the jail's user namespace but not in its PID namespace, so the jail cannot see it.
// With an argument, it is in a container of its own.
func Lend() int {
	runtime.LockOSThread()
	var sources stage
	inContainer := len(os.Args) > 1
	if inContainer {
		var err error
		if sources, err = arrive(); err != nil {
			return 1
		}
	}
	conn := &wire.Conn[[]string, plan.Remount]{FD: unix.Stdin}
	change, descriptors, err := conn.Receive()
	if err != nil || len(descriptors) != 1 || (inContainer && sources.restage(change.Add) != nil) {
		return 1
	}
	var messages []string
	for _, err := range floor.Remount(descriptors[0], change) {
		if messages = append(messages, ""); err != nil {
			messages[len(messages)-1] = err.Error()
		}
	}
	if conn.Send(&messages) != nil {
		return 1
	}
	return 0
}
