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

// Main runs the init until the jail ends, and returns its exit status. The kernel
// then kills every other process in the jail.
func Main(args []string) int {
	if os.Getpid() != 1 {
		fmt.Fprintln(os.Stderr, "supervisor: only the supervisor starts", wire.InitName)
		return 1
	}
	runtime.LockOSThread()
	conn := &connection{FD: unix.Stdin}
	jail, err := start(conn, args)
	if err == nil {
		err = serve(conn, jail)
	}
	if err != nil {
		_ = conn.Send(&wire.Event{Failed: new(err.Error())}) // nobody may be left to tell
		return 1
	}
	return 0
}

// start returns once the whole process is under the floor. An argument is the
// descriptor of the plan, from an init that confined itself and executed this one.
func start(conn *connection, args []string) (*plan.Jail, error) {
	if len(args) > 0 {
		return inheritPlan(args[0])
	}
	if err := floor.StartLoopback(); err != nil {
		return nil, fmt.Errorf("start the jail's loopback: %w", err)
	}
	request, _, err := conn.Receive()
	if err != nil {
		return nil, err
	}
	jail := request.Setup
	if jail == nil {
		return nil, errors.New("the first request must be the plan")
	}
	if err := floor.EnterFileSystem(jail); err != nil {
		return nil, err
	}
	if !floor.ConfinesAllThreads(jail.LandlockABI) {
		return nil, restartConfined(jail)
	}
	return jail, floor.ConfineProcess(jail.FloorAreas(), jail.LandlockABI)
}

// restartConfined returns only if it fails.
func restartConfined(jail *plan.Jail) error {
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
