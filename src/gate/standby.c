#include "gate/standby.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <event2/event.h>

#include "base/loop.h"

/* Inherited descriptors are moved to this number or higher, above those that a shell script
 * redirects. */
#define LOWEST_INHERITED 20

/* Detaches the standby from the job, so that it gets none of the job's signals and does not hold
 * the job's output open. */
static void detach(void)
{
    setsid();
    signal(SIGPIPE, SIG_IGN);
    int null = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; null >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    if (null > STDERR_FILENO)
        close(null);
}

static void await_parents_death(struct standby *standby)
{
    pid_t command;
    for (ssize_t size; (size = read(standby->parent_alive, &command, sizeof command));) {
        if (size == sizeof command)
            standby->command = (int)syscall(SYS_pidfd_open, command, 0);
        else if (size < 0 && errno != EINTR)
            return;
    }
}

static void close_both(const int ends[2])
{
    close(ends[0]);
    close(ends[1]);
}

int standby_start(struct standby *standby,
                  void (*take_over)(const struct standby *standby, void *arg), void *arg,
                  struct error *err)
{
    int parent[2] = { -1, -1 }, command[2] = { -1, -1 }, inherited = -1;
    pid_t pid = -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, parent) < 0 ||
        pipe2(command, O_CLOEXEC) < 0 ||
        (inherited = fcntl(command[1], F_DUPFD, LOWEST_INHERITED)) < 0 || (pid = fork()) < 0) {
        error_set(err, "cannot start a process: %s", strerror(errno));
        close_both(parent);
        close_both(command);
        close(inherited);
        return -1;
    }
    if (pid) {
        close(parent[0]);
        close_both(command);
        *standby = (struct standby){ pid, parent[1], inherited, -1 };
        return 0;
    }
    close(parent[1]);
    close(command[1]);
    close(inherited);
    detach();
    struct standby own = { 0, parent[0], command[0], -1 };
    await_parents_death(&own);
    take_over(&own, arg);
    _exit(0);
}

void standby_tell(const struct standby *standby, pid_t command)
{
    if (standby->pid)
        send(standby->parent_alive, &command, sizeof command, MSG_NOSIGNAL);
}

static void on_readable(evutil_socket_t fd, short what UNUSED, void *ended)
{
    /* A pidfd cannot be read, and a pipe gives end-of-file once every writer has closed it. */
    char ignored[256];
    *(bool *)ended = read(fd, ignored, sizeof ignored) <= 0;
}

void standby_await_command(const struct standby *standby, struct event_base *loop)
{
    const int signs[] = { standby->command_alive, standby->command };
    for (size_t i = 0; i < COUNT(signs) && signs[i] >= 0; i++) {
        bool ended = false;
        struct event *event =
            must(event_new(loop, signs[i], EV_READ | EV_PERSIST, on_readable, &ended));
        loop_add(event, NULL);
        loop_run_until(loop, &ended);
        event_free(event);
    }
}

void standby_dismiss(struct standby *standby)
{
    if (!standby->pid)
        return;
    kill(standby->pid, SIGKILL);
    while (waitpid(standby->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    close(standby->parent_alive);
    close(standby->command_alive);
    standby->pid = 0;
}
