package floor

import (
	"fmt"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/filter"
	"supervisor/internal/pathguard"
)

// SetupCapabilities are what init needs, inside its own user namespace, until it is confined.
var SetupCapabilities = []uintptr{
	unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP,
	// overlayfs keeps these for its own work on the layers.
	unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_CHOWN,
}

// ConfinesAllThreads reports whether ConfineProcess works on this kernel.
//
// The broker may read a command's memory only if the command's Landlock domain
// lies beneath its own, so all of init's threads must share one domain. An older
// kernel gives each thread its own; there, init uses ConfineThread and executes
// itself again.
func ConfinesAllThreads(abi int) bool { return abi >= abiAllThreads }

// ConfineProcess puts every thread under the floor. Init keeps CAP_SETPCAP, which
// can only give capabilities up, so that each command starts with an empty bounding set.
//
// Precondition: the goroutine is locked to its thread.
func ConfineProcess(areas []pathguard.Area, abi int) error {
	header, sets := capabilities(heldCapabilities() & (1 << unix.CAP_SETPCAP))
	_, _, errno := syscall.AllThreadsSyscall(unix.SYS_CAPSET, uintptr(unsafe.Pointer(header)), uintptr(unsafe.Pointer(sets)), 0)
	runtime.KeepAlive(header)
	runtime.KeepAlive(sets)
	if errno != 0 {
		return fmt.Errorf("drop capabilities: %w", errno)
	}
	return confine(areas, abi, -1, unix.LANDLOCK_RESTRICT_SELF_TSYNC)
}

// ConfineThread puts the calling thread under the floor, and lets it execute program.
//
// Precondition: the goroutine is locked to its thread.
func ConfineThread(areas []pathguard.Area, abi, program int) error {
	if err := DropThreadCapabilities(); err != nil {
		return err
	}
	return confine(areas, abi, program, 0)
}

func confine(areas []pathguard.Area, abi, program int, landlockFlags uintptr) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("set no_new_privs: %w", err)
	}
	ruleset, err := JailRules(areas, abi).Create()
	if err != nil {
		return err
	}
	defer unix.Close(ruleset)
	if program >= 0 {
		if err := allow(uintptr(ruleset), program, readRights); err != nil {
			return fmt.Errorf("add a Landlock rule for the supervisor: %w", err)
		}
	}
	if err := restrict(ruleset, landlockFlags); err != nil {
		return err
	}
	if err := filter.InstallFloor(); err != nil {
		return fmt.Errorf("load the seccomp allowlist: %w", err)
	}
	return nil
}

func capabilities(keep uint32) (*unix.CapUserHeader, *[2]unix.CapUserData) {
	return &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &[2]unix.CapUserData{{Effective: keep, Permitted: keep}}
}

// heldCapabilities returns the first half of the calling thread's effective set.
func heldCapabilities() uint32 {
	header, sets := capabilities(0)
	_ = unix.Capget(header, &sets[0]) // it fails only for another version, and then none is held
	return sets[0].Effective
}

// DropThreadCapabilities empties every capability set of the calling thread. An ordinary user
// on the host has no right to empty the bounding set, from which no_new_privs lets nothing come.
func DropThreadCapabilities() error {
	for capability, may := uintptr(0), heldCapabilities()&(1<<unix.CAP_SETPCAP) != 0; may; capability++ {
		held, err := unix.PrctlRetInt(unix.PR_CAPBSET_READ, capability, 0, 0, 0)
		if err != nil {
			break // past the last one that this kernel knows
		}
		if held == 0 {
			continue
		}
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil {
			return fmt.Errorf("empty the bounding set: %w", err)
		}
	}
	header, sets := capabilities(0)
	if err := unix.Capset(header, &sets[0]); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	return nil
}
