package jail

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/floor"
	"supervisor/internal/jail/plan"
	"supervisor/internal/jail/wire"
	"supervisor/internal/sys"
)

const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
	unix.CLONE_NEWIPC | unix.CLONE_NEWUTS

// Launch starts program, the supervisor's main binary, as the init of a new jail.
// It waits for Build, so that the plan can be made meanwhile.
//
// Precondition: no goroutine ends while it is locked to its thread. The kernel kills
// init when the thread that started it ends.
func Launch(program string, as plan.Identity) (*Jail, error) {
	// Invariant: the jail inherits no descriptor. One that the user's shell left open
	// could be a way past every wall. Checked by the guard case inherited-descriptor.
	if err := unix.CloseRange(3, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return nil, fmt.Errorf("cannot close inherited descriptors: %w; the supervisor needs Linux 5.19 or later", err)
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(pair[1])
	pid, err := syscall.ForkExec(program, []string{wire.InitName}, &syscall.ProcAttr{
		// With spare processors, Go's scheduler leaves the broker's threads alone while they wait.
		Env:   []string{"GOMAXPROCS=" + strconv.Itoa(min(runtime.NumCPU(), 8)+3)},
		Files: []uintptr{uintptr(pair[1]), uintptr(unix.Stderr), uintptr(unix.Stderr)},
		Sys:   processAttributes(as),
	})
	if err != nil {
		unix.Close(pair[0])
		return nil, fmt.Errorf("cannot make the jail's namespaces: %w; %s", err, namespaceRemedy())
	}
	j := &Jail{pid: pid, program: program, calls: map[uint64]chan reply{}}
	j.conn.FD = pair[0]
	return j, nil
}

func processAttributes(as plan.Identity) *syscall.SysProcAttr {
	same := func(id int) []syscall.SysProcIDMap {
		return []syscall.SysProcIDMap{{ContainerID: id, HostID: id, Size: 1}}
	}
	attributes := &syscall.SysProcAttr{
		Cloneflags: namespaces, Setsid: true, AmbientCaps: floor.SetupCapabilities,
		UidMappings: same(as.UID), GidMappings: same(as.GID),
	}
	if os.Geteuid() != 0 {
		return attributes
	}
	// Root gives up its groups, unless an outer user namespace has pinned them.
	pinned := setting("self/setgroups") == "deny"
	attributes.GidMappingsEnableSetgroups = !pinned
	attributes.Credential = &syscall.Credential{Uid: uint32(as.UID), Gid: uint32(as.GID), NoSetGroups: pinned}
	// Init's capabilities count only on files whose owner is mapped, and it must reach root's toolchains.
	if as.UID != 0 {
		attributes.UidMappings = append(attributes.UidMappings, same(0)...)
	}
	if as.GID != 0 && as.UID != 0 {
		attributes.GidMappings = append(attributes.GidMappings, same(0)...)
	}
	return attributes
}

// setting reads a file in /proc, or gives nothing if this kernel lacks it.
func setting(name string) string {
	data, _ := sys.ReadFile(unix.AT_FDCWD, "/proc/"+name, 0, 4096)
	return strings.TrimSpace(string(data))
}

const appArmorRemedy = "AppArmor restricts user namespaces here: give this program a profile with the rule " +
	"\"userns,\" (see docs/security.md)"

func appArmorRestricts() bool {
	return os.Geteuid() != 0 && setting("sys/kernel/apparmor_restrict_unprivileged_userns") == "1"
}

func namespaceRemedy() string {
	switch {
	case appArmorRestricts():
		return appArmorRemedy
	case setting("sys/user/max_user_namespaces") == "0":
		return "user namespaces are switched off: raise the sysctl user.max_user_namespaces"
	case setting("sys/kernel/unprivileged_userns_clone") == "0":
		return "user namespaces are switched off: set the sysctl kernel.unprivileged_userns_clone to 1"
	}
	return "a container or an outer sandbox may forbid user namespaces: run outside it, or allow them there"
}

func explainFailure(message string) error {
	if appArmorRestricts() {
		message += "; " + appArmorRemedy
	}
	return errors.New("cannot build the jail: " + message)
}

// CheckHost returns the kernel's Landlock version, or names the wall that this host cannot enforce.
func CheckHost() (landlockABI int, err error) {
	abi := floor.LandlockABI()
	if abi < floor.MinLandlockABI {
		return abi, errors.New("the kernel's Landlock, which keeps writes behind the broker, is missing, too old or forbidden by an outer sandbox: " +
			"use Linux 5.19 or later with \"landlock\" in the lsm= boot option")
	}
	if scope := setting("sys/kernel/yama/ptrace_scope"); scope == "2" || scope == "3" {
		return abi, errors.New("the broker, which guards secret files, may not read a command's arguments: " +
			"set the sysctl kernel.yama.ptrace_scope to 1")
	}
	return abi, nil
}
