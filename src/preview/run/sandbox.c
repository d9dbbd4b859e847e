/* There are three processes. The holder creates the namespaces. Its child is PID 1 of the new PID
 * namespace, and that one's child is the program. */
#include "preview/run/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"

#if defined(__x86_64__)
#define THIS_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define THIS_ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#define THIS_ARCHITECTURE 0 /* The filter then refuses every system call, so nothing runs. */
#endif

#define CHANNEL 3 /* the channel's descriptor in the sandbox's processes */
#define NOT_EXECUTED 127

union descriptor_message {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

/* In the sandbox: ends the process, and tells Baton why, unless `result` is a success. */
static int require(int result, const char *what)
{
    if (result >= 0)
        return result;
    dprintf(CHANNEL, "%s: %s", what, strerror(errno));
    _exit(1);
}

static void write_file(const char *path, const char *text)
{
    int fd = require(open(path, O_WRONLY), path);
    require((int)write(fd, text, strlen(text)), path);
    close(fd);
}

static void create_namespaces(void)
{
    int flags = CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWNS;
    char user[64], group[64];
    snprintf(user, sizeof user, "%u %u 1", geteuid(), geteuid());
    snprintf(group, sizeof group, "%u %u 1", getegid(), getegid());
    if (unshare(flags) < 0) {
        require(unshare(flags | CLONE_NEWUSER), "cannot create a user and a network namespace");
        write_file("/proc/self/setgroups", "deny");
        write_file("/proc/self/uid_map", user);
        write_file("/proc/self/gid_map", group);
    }
    require(mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL), "cannot separate the mounts");
}

static int listen_on_loopback(void)
{
    struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    int fd = require(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), "cannot create a socket");
    require(ioctl(fd, SIOCSIFFLAGS, &loopback), "cannot bring up loopback");
    require(bind(fd, (struct sockaddr *)&address, sizeof address), "cannot bind to loopback");
    require(listen(fd, SOMAXCONN), "cannot listen on loopback");
    return fd;
}

static void restrict_sockets(void)
{
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define JUMP(test, value, if_true, if_false) \
    BPF_JUMP(BPF_JMP | (test) | BPF_K, value, if_true, if_false)
    enum { OTHER_ABI = 0x40000000 };
    struct sock_filter filter[] = {
        LOAD(arch),
        JUMP(BPF_JEQ, THIS_ARCHITECTURE, 0, 8),
        LOAD(nr),
        JUMP(BPF_JGE, OTHER_ABI, 6, 0),
        JUMP(BPF_JEQ, SYS_io_uring_setup, 5, 0), /* io_uring can create sockets too */
        JUMP(BPF_JEQ, SYS_socket, 0, 5),
        LOAD(args[0]),
        JUMP(BPF_JEQ, AF_INET, 3, 0),
        JUMP(BPF_JEQ, AF_INET6, 2, 0),
        JUMP(BPF_JEQ, AF_NETLINK, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = { COUNT(filter), filter };
    require(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L), "cannot restrict sockets");
    require(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program), "cannot restrict sockets");
}

static void send_listener(int listener)
{
    union descriptor_message control = { .header = { .cmsg_len = CMSG_LEN(sizeof listener),
                                                     .cmsg_level = SOL_SOCKET,
                                                     .cmsg_type = SCM_RIGHTS } };
    memcpy(CMSG_DATA(&control.header), &listener, sizeof listener);
    struct msghdr message = { .msg_iov = &(struct iovec){ "", 1 },
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = sizeof control };
    require((int)sendmsg(CHANNEL, &message, 0), "cannot pass on the socket");
    close(listener);
}

static int shell_status(int status)
{
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static _Noreturn void run_program(const struct vec *command, const struct vec *environment)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    VEC_FOREACH (char *, line, environment)
        if (strchr(line, '='))
            putenv(line);
        else
            unsetenv(line);
    char **arguments = xcalloc(command->count + 1, sizeof *arguments);
    memcpy((void *)arguments, (void *)command->items, command->count * sizeof *arguments);
    execvp(arguments[0], arguments);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", arguments[0], strerror(errno));
    _exit(NOT_EXECUTED);
}

static _Noreturn void run_init(const struct vec *command, const struct vec *environment)
{
    char go;
    prctl(PR_SET_PDEATHSIG, (long)SIGKILL);
    require(mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL),
            "cannot mount /proc");
    restrict_sockets();
    send_listener(listen_on_loopback());
    if (read(CHANNEL, &go, 1) != 1)
        _exit(1);
    pid_t program = require(fork(), "cannot start a process");
    close(CHANNEL);
    if (!program)
        run_program(command, environment);
    for (int status = 0;;)
        if (wait(&status) == program)
            _exit(shell_status(status));
}

static _Noreturn void run_holder(const struct vec *command, const struct vec *environment,
                                 int channel, int output)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    static const int handled[] = { SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGCHLD };
    for (size_t i = 0; i < COUNT(handled); i++)
        signal(handled[i], SIG_DFL);
    setsid();
    /* The program must not inherit Baton's connection to the API server. */
    if (dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0 ||
        dup2(channel, CHANNEL) < 0)
        _exit(1);
    closefrom(CHANNEL + 1);
    close(STDIN_FILENO);
    require(open("/dev/null", O_RDONLY), "cannot open /dev/null");
    create_namespaces();
    prctl(PR_SET_PDEATHSIG, (long)SIGTERM);
    pid_t init = require(fork(), "cannot start a process");
    if (!init)
        run_init(command, environment);
    close(CHANNEL);
    int status = 0;
    if (sigwaitinfo(&signals, NULL) != SIGCHLD)
        kill(init, SIGKILL);
    waitpid(init, &status, 0);
    _exit(shell_status(status));
}

int sandbox_open(struct sandbox *sandbox, const struct vec *command, const struct vec *environment,
                 int output, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail(err, "cannot create a socket: %s", strerror(errno));
    sandbox->channel = ends[0];
    pid_t pid = fork();
    if (!pid)
        run_holder(command, environment, ends[1], output);
    close(ends[1]);
    if (pid < 0)
        return fail(err, "cannot start a process: %s", strerror(errno));
    sandbox->pid = pid;

    char why[256] = "";
    union descriptor_message control = { 0 };
    struct msghdr message = { .msg_iov = &(struct iovec){ why, sizeof why - 1 },
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = sizeof control };
    if (recvmsg(sandbox->channel, &message, MSG_CMSG_CLOEXEC) < 0 || !CMSG_FIRSTHDR(&message))
        return fail(err,
                    "the program was not run, because it cannot be isolated (%s); allow "
                    "unprivileged user namespaces, run as root, or preview in a pod with -f",
                    *why ? why : "the sandbox ended");
    memcpy(&sandbox->listener, CMSG_DATA(&control.header), sizeof sandbox->listener);
    return 0;
}

void sandbox_start(const struct sandbox *sandbox)
{
    send(sandbox->channel, "", 1, MSG_NOSIGNAL);
}

char *sandbox_proc(const struct sandbox *sandbox)
{
    return format("/proc/%d/root/proc", (int)sandbox->pid);
}

bool sandbox_has_ended(struct sandbox *sandbox, int *ret_status)
{
    int status;
    if (waitpid(sandbox->pid, &status, WNOHANG) != sandbox->pid)
        return false;
    sandbox->pid = 0;
    *ret_status = shell_status(status);
    return true;
}

void sandbox_close(struct sandbox *sandbox)
{
    if (sandbox->channel)
        close(sandbox->channel);
    if (sandbox->pid) {
        kill(sandbox->pid, SIGTERM);
        waitpid(sandbox->pid, NULL, 0);
    }
    *sandbox = (struct sandbox){ 0 };
}
