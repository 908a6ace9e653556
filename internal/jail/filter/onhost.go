package filter

import "golang.org/x/sys/unix"

// These are the numbers of commands that x/sys lacks.
const (
	ioSetAttributes = 0x401c5820 // FS_IOC_FSSETXATTR
	ioSetVersion    = 0x40087602 // FS_IOC_SETVERSION
	ioSetExtVersion = 0x40086604 // EXT4_IOC_SETVERSION
	ioMigrate       = 0x6609     // EXT4_IOC_MIGRATE
	ioSetOwner      = 0x8901     // FIOSETOWN
	ioSetFATFlags   = 0x40047211 // FAT_IOCTL_SET_ATTRIBUTES
	ioTypeAndNumber = 0xffff
)

// btrfsChanges make or delete subvolumes, set their flags, and rewrite or merge files.
var btrfsChanges = [...]uint64{0x9401, 0x9402, 0x940e, 0x940f, 0x9410, 0x9417, 0x9418, 0x941a, 0x9425, 0x9436, 0x943f}

func named(arg uint) [][]Condition { return [][]Condition{when(above(arg, 0))} }

// hostTraps guard what namespaces and read-only mounts would.
var hostTraps = only(SharedHost, []Trap{
	{Syscall: "utime", Op: OpSetSeconds, Args: []Arg{Path, A}},
	{Syscall: "utimes", Op: OpSetMicroseconds, Args: []Arg{Path, A}},
	{Syscall: "futimesat", Op: OpSetMicroseconds, Args: []Arg{Dir, OptionalPath, A}},
	{Syscall: "utimensat", Op: OpSetTimes, Args: []Arg{Dir, OptionalPath, A, Flags}},
	{Syscall: "removexattr", Op: OpRemoveAttribute, Args: []Arg{Path, A}},
	{Syscall: "lremovexattr", Op: OpRemoveAttribute, Args: []Arg{Path, A}, Implied: unix.AT_SYMLINK_NOFOLLOW},
	{Syscall: "fremovexattr", Op: OpRemoveAttribute, Args: []Arg{Dir, A}, Implied: unix.AT_EMPTY_PATH},

	{Syscall: "kill", Op: OpKill, Args: []Arg{A, B}},
	{Syscall: "tkill", Op: OpOnProcess, Args: []Arg{A}},
	{Syscall: "tgkill", Op: OpOnProcess, Args: []Arg{A}, Only: Unscoped},
	// Go preempts with this signal all the time. It does nothing to init, and Landlock keeps it in the jail.
	{Syscall: "tgkill", Op: OpOnProcess, Args: []Arg{A}, Not: Unscoped, When: allBut(2, uint64(unix.SIGURG))},
	{Syscall: "rt_sigqueueinfo", Op: OpOnProcess, Args: []Arg{A}},
	{Syscall: "rt_tgsigqueueinfo", Op: OpOnProcess, Args: []Arg{A}},
	{Syscall: "pidfd_open", Op: OpOnProcess, Args: []Arg{A}},
	{Syscall: "prlimit64", Op: OpOnProcess, Args: []Arg{A}, When: named(0)},
	{Syscall: "sched_setaffinity", Op: OpOnProcess, Args: []Arg{A}, When: named(0)},
	{Syscall: "sched_setattr", Op: OpOnProcess, Args: []Arg{A}, When: named(0)},
	{Syscall: "sched_setparam", Op: OpOnProcess, Args: []Arg{A}, When: named(0)},
	{Syscall: "sched_setscheduler", Op: OpOnProcess, Args: []Arg{A}, When: named(0)},
	{Syscall: "setpriority", Op: OpSetPriority, Args: []Arg{A, B}},
	{Syscall: "ioprio_set", Op: OpSetIOPriority, Args: []Arg{A, B}},
	{Syscall: "setpgid", Op: OpSetGroup, Args: []Arg{A, B}, When: named(1)},
	{Syscall: "fcntl", Op: OpSetOwner, Args: []Arg{A, B, C}, When: [][]Condition{when(is(1, unix.F_SETOWN))}},

	{Syscall: "shmget", Op: OpGetMemory, Args: []Arg{A, B, Flags}},
	{Syscall: "semget", Op: OpGetSemaphores, Args: []Arg{A, B, Flags}},
	{Syscall: "msgget", Op: OpGetMessages, Args: []Arg{A, Flags}},
	{Syscall: "shmat", Op: OpUseMemory, Args: []Arg{A}},
	{Syscall: "shmctl", Op: OpUseMemory, Args: []Arg{A, Mode}},
	{Syscall: "semop", Op: OpUseSemaphores, Args: []Arg{A}},
	{Syscall: "semtimedop", Op: OpUseSemaphores, Args: []Arg{A}},
	{Syscall: "semctl", Op: OpUseSemaphores, Args: []Arg{A, B, Mode}},
	{Syscall: "msgsnd", Op: OpUseMessages, Args: []Arg{A}},
	{Syscall: "msgrcv", Op: OpUseMessages, Args: []Arg{A}},
	{Syscall: "msgctl", Op: OpUseMessages, Args: []Arg{A, Mode}},
})

func only(variant Variant, traps []Trap) []Trap {
	for i := range traps {
		traps[i].Only |= variant
	}
	return traps
}

// allBut lists the cases in which the low byte of an argument is not value, by the first bit that differs.
func allBut(arg uint, value uint64) (cases [][]Condition) {
	for bit := uint64(1); bit < 1<<8; bit <<= 1 {
		mask := bit<<1 - 1
		cases = append(cases, when(Condition{arg, mask, (value ^ bit) & mask}))
	}
	return cases
}

// hostRules refuse the calls that name their target in a way that the broker cannot check.
func hostRules(variant Variant) (rules []Rule) {
	if variant&SharedHost == 0 {
		return nil
	}
	// These change a file through a descriptor that is open for reading, as that of any folder can be.
	for _, command := range [...]uint64{
		unix.FS_IOC_SETFLAGS, ioSetAttributes, ioSetVersion, ioSetExtVersion, ioMigrate, ioSetFATFlags,
		unix.FS_IOC_ENABLE_VERITY, unix.FS_IOC_SET_ENCRYPTION_POLICY, unix.FS_IOC_ADD_ENCRYPTION_KEY, unix.FS_IOC_REMOVE_ENCRYPTION_KEY,
	} {
		rules = append(rules, Rule{"ioctl", when(is(1, command)), Fail(unix.EOPNOTSUPP)})
	}
	for _, command := range btrfsChanges {
		rules = append(rules, Rule{"ioctl", when(Condition{1, ioTypeAndNumber, command}), Fail(unix.EOPNOTSUPP)})
	}
	if variant&Unscoped != 0 { // each takes a pointer to the process that is to be signalled
		rules = append(rules,
			Rule{"ioctl", when(is(1, ioSetOwner)), Fail(unix.EPERM)},
			Rule{"ioctl", when(is(1, unix.SIOCSPGRP)), Fail(unix.EPERM)},
			Rule{"fcntl", when(is(1, unix.F_SETOWN_EX)), Fail(unix.EPERM)})
	}
	// Landlock opens no POSIX queue on any backend, but would let the host's be made and removed.
	rules = append(rules, Rule{"mq_open", nil, Fail(unix.EACCES)}, Rule{"mq_unlink", nil, Fail(unix.EACCES)})
	// Any folder in /proc serves as its descriptor. Programs fall back to kill.
	return append(rules, Rule{"pidfd_send_signal", nil, Fail(unix.ENOSYS)})
}
