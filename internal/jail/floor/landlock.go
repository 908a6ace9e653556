package floor

import (
	"fmt"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"supervisor/internal/pathguard"
	"supervisor/internal/sys"
)

// The Landlock versions at which the floor changes.
const (
	// MinLandlockABI is the first that lets a file move between folders.
	MinLandlockABI = 2
	abiTruncate    = 3
	abiScopes      = 6
	abiAllThreads  = 8
	abiUnixSockets = 9
)

// landlockCeiling, set by the linker in tests, makes this kernel pass for an older one.
var landlockCeiling string

// LandlockABI returns the kernel's Landlock version, or zero without Landlock.
func LandlockABI() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	if ceiling, err := strconv.Atoi(landlockCeiling); err == nil {
		return min(int(version), ceiling)
	}
	return int(version)
}

// GuardsUnixSockets reports whether Landlock keeps the jail from a host's socket in the workspace.
func GuardsUnixSockets(abi int) bool { return abi >= abiUnixSockets }

// HasScopes reports whether Landlock keeps signals and abstract sockets inside the jail.
func HasScopes(abi int) bool { return abi >= abiScopes }

const (
	readRights = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR | unix.LANDLOCK_ACCESS_FS_EXECUTE
	// changeRights are those that only the broker has.
	changeRights = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_MAKE_DIR |
		unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO | unix.LANDLOCK_ACCESS_FS_MAKE_SYM
	deviceNodeRights = unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
	fileRights       = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_TRUNCATE
	writeRights = readRights | changeRights | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_TRUNCATE
)

// Ruleset is one Landlock layer, as data.
type Ruleset struct {
	handled, scoped uint64
	rules           []rule
}

type rule struct {
	path   string
	rights uint64
}

// JailRules is the layer that holds for init and for everything it starts.
func JailRules(areas []pathguard.Area, abi int) Ruleset {
	r := Ruleset{handled: writeRights | deviceNodeRights, rules: []rule{{"/", unix.LANDLOCK_ACCESS_FS_READ_DIR}}}
	if abi < abiTruncate {
		r.handled &^= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if abi >= abiScopes {
		r.scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	// No path gets this right: the jail's own sockets need none.
	if GuardsUnixSockets(abi) {
		r.handled |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	for _, area := range areas {
		var rights uint64
		switch area.Zone {
		case pathguard.System, pathguard.ReadOnly:
			rights = readRights
		case pathguard.Root, pathguard.Cache, pathguard.Private:
			if rights = writeRights; area.Upper != "" {
				rights = readRights
			} else if area.NoPrograms {
				rights &^= unix.LANDLOCK_ACCESS_FS_EXECUTE
			}
		case pathguard.Device, pathguard.Proc:
			rights = fileRights &^ unix.LANDLOCK_ACCESS_FS_EXECUTE
		}
		if !r.grants(area.Path, rights) {
			r.rules = append(r.rules, rule{area.Path, rights})
		}
	}
	return r
}

func (r Ruleset) grants(path string, rights uint64) bool {
	for _, known := range r.rules {
		if sys.Within(path, known.path) && rights&^known.rights == 0 {
			return true
		}
	}
	return false
}

// CommandRules is the layer that a command gets besides. It may change no file by
// itself, so a call that the trap filter missed fails instead of skipping the broker.
func CommandRules() Ruleset {
	r := Ruleset{handled: changeRights | deviceNodeRights}
	for _, device := range [...]string{"/dev/null", "/dev/tty", "/dev/pts"} {
		r.rules = append(r.rules, rule{device, unix.LANDLOCK_ACCESS_FS_WRITE_FILE})
	}
	return r
}

// Create returns the layer as a descriptor.
func (r Ruleset) Create() (int, error) {
	attributes := unix.LandlockRulesetAttr{Handled_access_fs: r.handled, Scoped: r.scoped}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attributes)), unsafe.Sizeof(attributes), 0)
	if errno != 0 {
		return -1, fmt.Errorf("create a Landlock ruleset: %w", errno)
	}
	for _, each := range r.rules {
		if err := addRule(fd, each.path, each.rights&r.handled); err != nil {
			unix.Close(int(fd))
			return -1, fmt.Errorf("add a Landlock rule for %s: %w", each.path, err)
		}
	}
	return int(fd), nil
}

func addRule(ruleset uintptr, path string, rights uint64) error {
	fd, err := sys.Pin(unix.AT_FDCWD, path)
	if err != nil {
		return nil //nolint:nilerr // what is not there needs no right
	}
	defer unix.Close(fd)
	return allow(ruleset, fd, rights)
}

func allow(ruleset uintptr, fd int, rights uint64) error {
	add := func(rights uint64) unix.Errno {
		beneath := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(fd)}
		_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&beneath)), 0, 0, 0)
		return errno
	}
	errno := add(rights)
	if errno == unix.EINVAL { // it is a file
		errno = add(rights & fileRights)
	}
	return sys.Err(errno)
}

// RestrictThread puts the calling thread, and so its children, under a layer.
func RestrictThread(ruleset int) error { return restrict(ruleset, 0) }

func restrict(ruleset int, flags uintptr) error {
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(ruleset), flags, 0); errno != 0 {
		return fmt.Errorf("apply Landlock: %w", errno)
	}
	return nil
}

// HostCommandRules is CommandRules where the broker opens every device and makes every socket
// file. The one rule serves TIOCGPTPEER, which takes the terminal's master side.
func HostCommandRules() Ruleset {
	return Ruleset{
		handled: changeRights | deviceNodeRights | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK,
		rules:   []rule{{"/dev/pts", unix.LANDLOCK_ACCESS_FS_WRITE_FILE}},
	}
}
