package filter

import (
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// Op is what the broker does for a trapped call.
type Op uint8

// The operations.
const (
	OpOpen Op = iota
	OpOpenHow
	OpTruncate
	OpUnlink
	OpRename
	OpLink
	OpSymlink
	OpMkdir
	OpMknod
	OpChmod
	OpSetAttribute
	OpChown
	OpChdir
	OpChildAction
	OpSetLimit
	OpSetTimes
	OpSetMicroseconds
	OpSetSeconds
	OpRemoveAttribute
	OpKill
	OpOnProcess
	OpSetPriority
	OpSetIOPriority
	OpSetGroup
	OpSetOwner
	OpGetMemory
	OpGetSemaphores
	OpGetMessages
	OpUseMemory
	OpUseSemaphores
	OpUseMessages
	firstSocketOp
)

// Arg is the meaning of one argument of a call.
type Arg uint8

// The meanings. A call without Dir works from the working directory, and one with
// Dir but no Path works on that descriptor.
const (
	Dir Arg = iota
	Path
	OptionalPath // null means Dir itself
	ToDir
	ToPath
	Flags
	Mode
	// A to D are the further arguments, in the order that the operation documents.
	A
	B
	C
	D
	ArgCount
)

// Trap is a call that the broker handles. This one table gives both the filter
// that traps the call and the layout by which the broker reads it.
type Trap struct {
	Syscall string
	Op      Op
	Args    []Arg
	Implied uint64  // flags that the call stands for
	Only    Variant // trapped in no other jail
	Not     Variant // trapped in no jail that has any of these
	// When lists the cases in which the call is trapped, where not always. They must not overlap.
	When [][]Condition
}

// Traps lists every trapped call. Those that one processor lacks are left out there.
// Several rows may name one call, for different variants.
var Traps = slices.Concat(commonTraps, hostTraps, socketTraps)

var commonTraps = []Trap{
	{Syscall: "open", Op: OpOpen, Args: []Arg{Path, Flags, Mode}},
	{Syscall: "openat", Op: OpOpen, Args: []Arg{Dir, Path, Flags, Mode}},
	{Syscall: "creat", Op: OpOpen, Args: []Arg{Path, Mode}, Implied: unix.O_CREAT | unix.O_WRONLY | unix.O_TRUNC},
	{Syscall: "openat2", Op: OpOpenHow, Args: []Arg{Dir, Path, A, B}},
	{Syscall: "truncate", Op: OpTruncate, Args: []Arg{Path, A}},
	{Syscall: "unlink", Op: OpUnlink, Args: []Arg{Path}},
	{Syscall: "rmdir", Op: OpUnlink, Args: []Arg{Path}, Implied: unix.AT_REMOVEDIR},
	{Syscall: "unlinkat", Op: OpUnlink, Args: []Arg{Dir, Path, Flags}},
	{Syscall: "rename", Op: OpRename, Args: []Arg{Path, ToPath}},
	{Syscall: "renameat", Op: OpRename, Args: []Arg{Dir, Path, ToDir, ToPath}},
	{Syscall: "renameat2", Op: OpRename, Args: []Arg{Dir, Path, ToDir, ToPath, Flags}},
	{Syscall: "link", Op: OpLink, Args: []Arg{Path, ToPath}},
	{Syscall: "linkat", Op: OpLink, Args: []Arg{Dir, Path, ToDir, ToPath, Flags}},
	{Syscall: "symlink", Op: OpSymlink, Args: []Arg{Path, ToPath}},
	{Syscall: "symlinkat", Op: OpSymlink, Args: []Arg{Path, ToDir, ToPath}},
	{Syscall: "mkdir", Op: OpMkdir, Args: []Arg{Path, Mode}},
	{Syscall: "mkdirat", Op: OpMkdir, Args: []Arg{Dir, Path, Mode}},
	{Syscall: "mknod", Op: OpMknod, Args: []Arg{Path, Mode}},
	{Syscall: "mknodat", Op: OpMknod, Args: []Arg{Dir, Path, Mode}},
	{Syscall: "chmod", Op: OpChmod, Args: []Arg{Path, Mode}},
	{Syscall: "fchmod", Op: OpChmod, Args: []Arg{Dir, Mode}, Implied: unix.AT_EMPTY_PATH},
	{Syscall: "fchmodat", Op: OpChmod, Args: []Arg{Dir, Path, Mode}},
	{Syscall: "fchmodat2", Op: OpChmod, Args: []Arg{Dir, Path, Mode, Flags}},
	{Syscall: "setxattr", Op: OpSetAttribute, Args: []Arg{Path, A, B, C, D}},
	{Syscall: "lsetxattr", Op: OpSetAttribute, Args: []Arg{Path, A, B, C, D}, Implied: unix.AT_SYMLINK_NOFOLLOW},
	{Syscall: "fsetxattr", Op: OpSetAttribute, Args: []Arg{Dir, A, B, C, D}, Implied: unix.AT_EMPTY_PATH},
	{Syscall: "chown", Op: OpChown, Args: []Arg{Path, A, B}, Only: AsRoot},
	{Syscall: "lchown", Op: OpChown, Args: []Arg{Path, A, B}, Implied: unix.AT_SYMLINK_NOFOLLOW, Only: AsRoot},
	{Syscall: "fchown", Op: OpChown, Args: []Arg{Dir, A, B}, Implied: unix.AT_EMPTY_PATH, Only: AsRoot},
	{Syscall: "fchownat", Op: OpChown, Args: []Arg{Dir, Path, A, B, Flags}, Only: AsRoot},
	{Syscall: "chdir", Op: OpChdir, Args: []Arg{Path}},
	{Syscall: "fchdir", Op: OpChdir},
	{Syscall: "prlimit64", Op: OpSetLimit, Args: []Arg{A}, Not: SharedHost},
	{Syscall: "rt_sigaction", Op: OpChildAction, Args: []Arg{A, B}},
}

func (t Trap) isIn(variant Variant) bool { return t.Only&^variant == 0 && t.Not&variant == 0 }

// conditions returns the cases in which a call is trapped, where not always.
func (t Trap) conditions(arch Arch) [][]Condition {
	switch flags := slices.Index(t.Args, Flags); {
	case t.Op == OpOpen && flags >= 0:
		// A handle, or a folder's listing, gives no way to a file's bytes.
		const path, tmpfile = 0o10000000, 0o20000000
		directory := map[Arch]uint64{"amd64": 0o200000, "arm64": 0o40000}[arch]
		arg := uint(flags)
		return [][]Condition{
			when(lacks(arg, path|directory)),
			when(Condition{arg, path | directory | tmpfile, directory | tmpfile}),
		}
	case t.When != nil:
		return t.When
	case t.Op == OpSetLimit:
		return [][]Condition{when(above(0, 0), above(2, 0))} // of another process, and not only read
	case t.Op == OpChildAction:
		return [][]Condition{when(is(0, uint64(unix.SIGCHLD)), above(1, 0))}
	}
	return [][]Condition{nil}
}

// commandRules hold for commands but not for init.
func commandRules() []Rule {
	return []Rule{
		// Input pushed into a terminal would be run by the shell that reads it next.
		{"ioctl", when(is(1, unix.TIOCSTI)), Fail(unix.EPERM)},
		{"ioctl", when(is(1, unix.TIOCLINUX)), Fail(unix.EPERM)},
		// A second listener could answer in the broker's place.
		{"seccomp", when(has(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)), Fail(unix.EPERM)},
		// The broker cannot read the memory of a process that is not dumpable.
		{"prctl", when(is(0, unix.PR_SET_DUMPABLE), is(1, 0)), Fail(0)},
		// The broker's opens would skip a program's own Landlock rules. It is told so, not misled.
		{"landlock_create_ruleset", nil, Fail(unix.EOPNOTSUPP)},
		{"landlock_restrict_self", nil, Fail(unix.EOPNOTSUPP)},
	}
}

func trapName(variant Variant) string { return "trap" + strconv.Itoa(int(variant)) }

func trapFilter(arch Arch, variant Variant) Program {
	p := Program{Name: trapName(variant), Default: Allow, Rules: slices.Concat(commandRules(), hostRules(variant), socketRules(variant))}
	for _, trap := range Traps {
		if trap.isIn(variant) {
			for _, conditions := range trap.conditions(arch) {
				p.Rules = append(p.Rules, Rule{trap.Syscall, conditions, Notify})
			}
		}
	}
	return p
}
