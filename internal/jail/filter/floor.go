package filter

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const floorName = "floor"

// allowed lists the calls that need no condition. Any call that is not named in
// this file fails with ENOSYS, as on an older kernel, so that libraries fall back.
// That covers io_uring, whose operations no filter sees, clone3, whose flags no
// filter can read, and every call added after this list was written.
const allowed = `
	read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek sendfile splice tee vmsplice
	copy_file_range close close_range dup dup2 dup3 pipe pipe2 fcntl flock ioctl fsync fdatasync sync syncfs
	sync_file_range fadvise64 readahead fallocate ftruncate cachestat
	open openat openat2 creat truncate unlink unlinkat rmdir rename renameat renameat2 link linkat symlink symlinkat
	mkdir mkdirat mknod mknodat chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat
	utime utimes utimensat futimesat umask
	stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat
	getdents getdents64 getcwd chdir fchdir name_to_handle_at
	getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr
	removexattr lremovexattr fremovexattr
	inotify_init inotify_init1 inotify_add_watch inotify_rm_watch
	io_setup io_destroy io_submit io_cancel io_getevents io_pgetevents

	poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2
	eventfd eventfd2 signalfd signalfd4 timerfd_create timerfd_gettime timerfd_settime
	futex futex_waitv futex_wait futex_wake futex_requeue set_robust_list get_robust_list set_tid_address rseq membarrier

	brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall munlockall memfd_create
	remap_file_pages pkey_alloc pkey_free pkey_mprotect mbind get_mempolicy set_mempolicy map_shadow_stack

	fork vfork execve execveat exit exit_group wait4 waitid
	getpid getppid gettid getpgid setpgid getpgrp getsid setsid
	getuid geteuid getgid getegid getresuid getresgid getgroups setgroups
	setuid setgid setreuid setregid setresuid setresgid setfsuid setfsgid capget capset
	prctl arch_prctl personality seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self
	getrlimit setrlimit prlimit64 getrusage times getpriority setpriority ioprio_get ioprio_set getcpu
	sched_yield sched_getaffinity sched_setaffinity sched_getattr sched_setattr sched_getparam sched_setparam
	sched_getscheduler sched_setscheduler sched_get_priority_max sched_get_priority_min sched_rr_get_interval
	ptrace process_vm_readv process_vm_writev kcmp pidfd_open pidfd_getfd pidfd_send_signal

	kill tkill tgkill rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait
	rt_sigqueueinfo rt_tgsigqueueinfo sigaltstack pause restart_syscall
	alarm getitimer setitimer nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time
	timer_create timer_delete timer_gettime timer_settime timer_getoverrun adjtimex clock_adjtime
	uname sysinfo getrandom

	socketpair bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt
	sendto recvfrom sendmsg recvmsg sendmmsg recvmmsg
	shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl
	mq_open mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr
`

// unpermitted lists calls that programs expect to exist but to need a privilege.
const unpermitted = `
	mount umount2 pivot_root chroot setns open_tree move_mount fsopen fsconfig fsmount fspick mount_setattr
	open_by_handle_at bpf perf_event_open userfaultfd fanotify_init syslog acct quotactl swapon swapoff reboot
	init_module finit_module delete_module kexec_load kexec_file_load settimeofday clock_settime
	sethostname setdomainname vhangup iopl ioperm
`

// families are those that a network namespace confines. AF_VSOCK, for one, reaches past it.
var families = [...]uint64{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}

func floor() Program {
	p := Program{Name: floorName, Default: Fail(unix.ENOSYS)}
	for _, name := range strings.Fields(allowed) {
		p.Rules = append(p.Rules, Rule{name, nil, Allow})
	}
	for _, name := range strings.Fields(unpermitted) {
		p.Rules = append(p.Rules, Rule{name, nil, Fail(unix.EPERM)})
	}
	// A user namespace would bring capabilities. Every other kind needs one that the jail lacks.
	for _, name := range [...]string{"clone", "unshare"} {
		p.Rules = append(p.Rules,
			Rule{name, when(lacks(0, unix.CLONE_NEWUSER)), Allow},
			Rule{name, when(has(0, unix.CLONE_NEWUSER)), Fail(unix.EPERM)})
	}
	last := slices.Max(families[:])
	p.Rules = append(p.Rules, Rule{"socket", when(above(0, last)), Fail(unix.EAFNOSUPPORT)})
	for family := range last + 1 {
		action := Fail(unix.EAFNOSUPPORT)
		if slices.Contains(families[:], family) {
			action = Allow
		}
		p.Rules = append(p.Rules, Rule{"socket", when(Condition{0, ^uint64(0), family}), action})
	}
	return p
}
