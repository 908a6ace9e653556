// Package jailinit is the first process of a jail. It builds the floor, and then
// starts commands, reaps them and runs the broker, with no more authority than
// the floor leaves it.
package jailinit

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/floor"
	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/sys"
)

type connection = wire.Conn[wire.Event, wire.Request]

// An entrance is a backend's way from init's start to the jail's view of the file system.
type entrance struct {
	// connect returns the socket to the supervisor, and does what needs no plan. Without a socket it returns -1.
	connect func() (int, error)
	// enter leaves init in the working directory, with all that the plan names in place.
	enter func(*plan.Jail) error
}

var errNotStarted = errors.New("only the supervisor starts " + wire.InitName)

func entranceOf(backend string) (entrance, bool) {
	switch backend {
	case plan.Namespace.String():
		return entrance{connectInNamespaces, floor.EnterFileSystem}, true
	case plan.Container.String():
		return containerEntrance(), true
	case plan.Seccomp.String():
		return entrance{connectOnHost, floor.EnterHost}, true
	}
	return entrance{}, false
}

func connectInNamespaces() (int, error) {
	if os.Getpid() != 1 {
		return -1, errNotStarted
	}
	if err := floor.StartLoopback(); err != nil {
		return unix.Stdin, fmt.Errorf("start the jail's loopback: %w", err)
	}
	return unix.Stdin, nil
}

// Main runs the init until the jail ends, and returns its exit status. Its argument is the
// backend's name. An init that confined itself and executed this one passes the plan's
// descriptor instead, and the socket as standard input.
func Main(args []string) int {
	runtime.LockOSThread()
	conn := &connection{FD: -1}
	jail, err := start(conn, args)
	if err == nil {
		err = serve(conn, jail)
	}
	if errors.Is(err, errTried) {
		_ = conn.Send(&wire.Event{}) // nobody may be left to tell
		return 0
	}
	if conn.FD < 0 {
		fmt.Fprintln(os.Stderr, "supervisor:", err)
	} else {
		_ = conn.Send(&wire.Event{Failed: new(err.Error())}) // nobody may be left to tell
	}
	return 1
}

// start returns once the whole process is under the floor.
func start(conn *connection, args []string) (jail *plan.Jail, err error) {
	if len(args) != 1 {
		return nil, errNotStarted
	}
	way, ok := entranceOf(args[0])
	if !ok {
		if jail, err = inheritPlan(args[0]); err != nil {
			return nil, errNotStarted
		}
		conn.FD = unix.Stdin
		return jail, nil
	}
	if conn.FD, err = way.connect(); err != nil {
		return nil, err
	}
	request, _, err := conn.Receive()
	if err != nil {
		return nil, err
	}
	if jail = request.Setup; jail == nil {
		return nil, try(args[0])
	} else if jail.Backend.String() != args[0] {
		return nil, errors.New("the first request must be the plan for this backend")
	}
	if err := way.enter(jail); err != nil {
		return nil, err
	}
	if !floor.ConfinesAllThreads(jail.LandlockABI) {
		return nil, restartConfined(conn, jail)
	}
	return jail, floor.ConfineProcess(jail.FloorAreas(), jail.LandlockABI)
}

// restartConfined returns only if it fails.
func restartConfined(conn *connection, jail *plan.Jail) error {
	if conn.FD != unix.Stdin {
		if err := unix.Dup3(conn.FD, unix.Stdin, 0); err != nil {
			return err
		}
	}
	program, err := sys.Open(unix.AT_FDCWD, "/proc/self/exe", unix.O_PATH, 0, 0)
	if err != nil {
		return fmt.Errorf("find the supervisor's program: %w", err)
	}
	saved, err := unix.MemfdCreate("plan", 0)
	if err != nil {
		return err
	}
	if err := sys.WriteAll(saved, wire.Marshal(jail)); err != nil {
		return err
	}
	if err := floor.ConfineThread(jail.FloorAreas(), jail.LandlockABI, program); err != nil {
		return err
	}
	err = unix.Exec(sys.FDPath(program), []string{wire.InitName, strconv.Itoa(saved)}, os.Environ())
	return fmt.Errorf("restart under the floor: %w", err)
}

func inheritPlan(descriptor string) (*plan.Jail, error) {
	fd, err := strconv.Atoi(descriptor)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	data, err := sys.ReadAll(fd, 128<<20)
	if err != nil {
		return nil, err
	}
	jail := new(plan.Jail)
	return jail, wire.Unmarshal(data, jail)
}
