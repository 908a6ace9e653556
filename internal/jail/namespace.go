package jail

import (
	"errors"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"supervisor/internal/jail/floor"
	"supervisor/internal/jail/plan"
	"supervisor/internal/sys"
)

const namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
	unix.CLONE_NEWIPC | unix.CLONE_NEWUTS

func namespaceAttributes(as plan.Identity) *syscall.SysProcAttr {
	same := func(id int) []syscall.SysProcIDMap {
		return []syscall.SysProcIDMap{{ContainerID: id, HostID: id, Size: 1}}
	}
	attributes := &syscall.SysProcAttr{
		Cloneflags: namespaces, Setsid: true, AmbientCaps: floor.SetupCapabilities,
		UidMappings: same(as.UID), GidMappings: same(as.GID),
	}
	if attributes.Credential = credential(as); attributes.Credential == nil {
		return attributes
	}
	attributes.GidMappingsEnableSetgroups = !attributes.Credential.NoSetGroups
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

const appArmorRemedy = `AppArmor restricts user namespaces here: run "supervisor doctor --apparmor-profile | ` +
	`sudo tee /etc/apparmor.d/supervisor && sudo apparmor_parser -r /etc/apparmor.d/supervisor"`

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
			"start the supervisor outside that sandbox, on Linux 5.19 or later with \"landlock\" in the lsm= boot option")
	}
	if scope := setting("sys/kernel/yama/ptrace_scope"); scope == "2" || scope == "3" {
		return abi, errors.New("the broker, which guards secret files, may not read a command's arguments: " +
			"set the sysctl kernel.yama.ptrace_scope to 1")
	}
	return abi, nil
}
