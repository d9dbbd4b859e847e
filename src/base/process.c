#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <event2/event.h>

#include "base/buf.h"
#include "base/duration.h"
#include "base/loop.h"

/* The child's exit is polled at this interval if the kernel or a seccomp profile does not allow
 * pidfds. */
#define POLL_MICROSECONDS 20000

struct process {
    pid_t pid;
    bool own_group;
    struct event *exit, *readable;
    struct timer *deadline;
    struct buf output;
    size_t limit;
    int64_t timeout_ms;
    struct error failure; /* The message is empty unless Baton killed the child. */
    void (*done)(const struct process_result *result, void *arg);
    void *arg;
};

static void close_event(struct event **slot)
{
    struct event *event = take(slot);
    if (!event)
        return;
    int fd = event_get_fd(event);
    event_free(event);
    if (fd >= 0)
        close(fd);
}

static void process_free(struct process *process)
{
    close_event(&process->exit);
    close_event(&process->readable);
    timer_free(process->deadline);
    buf_free(&process->output);
    free(process);
}

pid_t process_id(const struct process *process)
{
    return process->pid;
}

void process_signal(struct process *process, int number)
{
    kill(process->own_group ? -process->pid : process->pid, number);
}

static void read_output(struct process *process)
{
    while (process->readable) {
        char piece[16 * KIB];
        ssize_t size = read(event_get_fd(process->readable), piece, sizeof piece);
        if (size < 0 && errno == EAGAIN)
            return;
        if (size < 0 && errno == EINTR)
            continue;
        if (size > 0 && buf_add_within(&process->output, piece, (size_t)size, process->limit))
            continue;
        if (size > 0) {
            error_set(&process->failure, "printed more than the limit of %zu KiB",
                      process->limit / KIB);
            process_signal(process, SIGKILL);
        }
        close_event(&process->readable);
    }
}

static void on_readable(evutil_socket_t fd UNUSED, short what UNUSED, void *arg)
{
    read_output(arg);
}

static void on_deadline(void *arg)
{
    struct process *process = arg;
    error_set(&process->failure, "did not end within %s",
              format_duration(process->timeout_ms).text);
    process_signal(process, SIGKILL);
}

static void on_exit_due(evutil_socket_t fd UNUSED, short what UNUSED, void *arg)
{
    struct process *process = arg;
    siginfo_t info = { 0 };
    /* WNOWAIT leaves the child unreaped, so that its pid cannot be reused while the last output is
     * read. */
    bool lost = waitid(P_PID, (id_t)process->pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0;
    if (!lost && !info.si_pid)
        return;
    if (!lost) {
        /* Do not wait for the end of the pipe, because a grandchild may hold the pipe open. */
        read_output(process);
        waitpid(process->pid, NULL, 0);
    }

    struct error why = process->failure;
    bool exited = info.si_code == CLD_EXITED;
    if (lost)
        error_set(&why, "ended, but its status is lost because this program ignores SIGCHLD");
    else if (!*why.message && info.si_status)
        error_set(&why, exited ? "exited with status %d" : "was ended by signal %d",
                  info.si_status);
    struct process_result result = { info.si_status + (exited ? 0 : 128),
                                     *why.message ? why.message : NULL,
                                     buf_span(&process->output) };
    process->done(&result, process->arg);
    process_free(process);
}

/* Adds a "NAME=value" line, replacing any line for the same name. The line is not copied. */
static void set_variable(struct vec *variables, char *line)
{
    size_t name_size = strcspn(line, "=") + 1;
    for (size_t i = 0; i < variables->count; i++) {
        if (strncmp(variables->items[i], line, name_size) == 0) {
            variables->items[i] = line;
            return;
        }
    }
    vec_push(variables, line);
}

static char **null_terminated(const struct vec *strings)
{
    char **array = xcalloc(strings->count + 1, sizeof *array);
    for (size_t i = 0; i < strings->count; i++)
        array[i] = strings->items[i];
    return array;
}

/* Returns 0 or an errno. */
static int spawn(const struct process_options *options, int output_fd, pid_t *ret)
{
    AUTO(vec_free) struct vec variables = { 0 };
    for (char **line = environ; line && *line; line++)
        vec_push(&variables, *line);
    if (options->environment)
        VEC_FOREACH (char *, line, options->environment)
            set_variable(&variables, line);
    AUTO_FREE char **argv = null_terminated(options->arguments);
    AUTO_FREE char **envp = null_terminated(&variables);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    if (output_fd >= 0)
        posix_spawn_file_actions_adddup2(&files, output_fd, STDOUT_FILENO);
    if (!options->inherit_input)
        posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

    /* Reset the signals, or the child would inherit an ignored SIGPIPE and any blocked signal. */
    sigset_t none, defaults;
    sigemptyset(&none);
    (options->inherit_ignored_signals ? sigemptyset : sigfillset)(&defaults);
    sigaddset(&defaults, SIGPIPE);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &defaults);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              (options->own_group ? POSIX_SPAWN_SETPGROUP : 0));

    int cause = argv[0] ? posix_spawnp(ret, argv[0], &files, &attributes, argv, envp) : ENOENT;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return cause;
}

struct process *process_start(struct event_base *loop, const struct process_options *options,
                              void (*done)(const struct process_result *result, void *arg),
                              void *arg, struct error *err)
{
    int ends[2] = { -1, -1 };
    pid_t pid = 0;
    int cause =
        options->output_limit && pipe2(ends, O_CLOEXEC) < 0 ? errno : spawn(options, ends[1], &pid);
    if (ends[1] >= 0)
        close(ends[1]);
    if (cause) {
        if (ends[0] >= 0)
            close(ends[0]);
        error_set(err, "cannot run %s: %s", (const char *)options->arguments->items[0],
                  strerror(cause));
        errno = cause;
        return NULL;
    }

    struct process *process = NEW(struct process);
    *process = (struct process){ .pid = pid,
                                 .own_group = options->own_group,
                                 .deadline = timer_new(loop, on_deadline, process),
                                 .limit = options->output_limit,
                                 .timeout_ms = options->timeout_ms,
                                 .done = done,
                                 .arg = arg };
    if (ends[0] >= 0) {
        evutil_make_socket_nonblocking(ends[0]);
        process->readable =
            must(event_new(loop, ends[0], EV_READ | EV_PERSIST, on_readable, process));
        loop_add(process->readable, NULL);
    }
    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    process->exit =
        must(event_new(loop, pidfd, EV_PERSIST | (pidfd < 0 ? 0 : EV_READ), on_exit_due, process));
    loop_add(process->exit, pidfd < 0 ? &(struct timeval){ 0, POLL_MICROSECONDS } : NULL);
    if (options->timeout_ms)
        timer_after(process->deadline, options->timeout_ms);
    return process;
}

void process_cancel(struct process *process)
{
    if (!process)
        return;
    process_signal(process, SIGKILL);
    while (waitpid(process->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    process_free(process);
}
