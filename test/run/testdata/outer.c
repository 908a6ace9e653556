/* outer MODE COMMAND...: runs a command under a seccomp filter that stands for what some hosts impose. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define FAIL(error) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
#define REFUSE(call, error) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), FAIL(error)
#define PROGRAM(rules) ((struct sock_fprog){sizeof rules / sizeof *rules, rules})

/* What Docker's default profile refuses of the calls that the supervisor makes. */
static struct sock_filter docker[] = {
    LOAD(nr), REFUSE(unshare, EPERM), REFUSE(pidfd_getfd, EPERM), REFUSE(kcmp, EPERM), REFUSE(clone3, ENOSYS),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3), LOAD(args[0]), BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, CLONE_NEWUSER, 0, 1), FAIL(EPERM),
    ALLOW,
};
/* Namespaces can be made and not used, as under Ubuntu's AppArmor. */
static struct sock_filter mountless[] = {LOAD(nr), REFUSE(mount, EACCES), REFUSE(fsopen, EPERM), ALLOW};
static struct sock_filter nothing[] = {ALLOW};

int main(int count, char **words) {
    int listens = !strcmp(words[1], "listener");
    struct sock_fprog program = !strcmp(words[1], "docker") ? PROGRAM(docker) : !strcmp(words[1], "mountless") ? PROGRAM(mountless) : PROGRAM(nothing);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) return 99;
    int listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, listens ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0, &program);
    if (listener < 0 || (listens && fcntl(listener, F_SETFD, 0))) return 99;
    execvp(words[2], words + 2);
    return 99;
}
