/* A second process for `baton gate run`. If the first process is killed, the standby keeps the gate
 * closed until the command ends. */
#ifndef BATON_GATE_STANDBY_H
#define BATON_GATE_STANDBY_H

#include <sys/types.h>

#include "base/error.h"

struct event_base;

/* A zero-initialised struct means that there is no standby. */
struct standby {
    pid_t pid;
    int parent_alive;  /* a pipe that only `gate run` holds open */
    int command_alive; /* a pipe that the command and its children inherit */
    int command;       /* in the standby: a pidfd, or -1 */
};

/* Forks, so call it before there is a loop or a thread. If the caller dies, `take_over` runs in the
 * standby, which then exits. */
int standby_start(struct standby *standby,
                  void (*take_over)(const struct standby *standby, void *arg), void *arg,
                  struct error *err);
/* Sends the command's PID to the standby, in case the command closes the descriptors that it
 * inherits. */
void standby_tell(const struct standby *standby, pid_t command);
/* Called from `take_over`. Runs the loop until the command and all its children have ended. */
void standby_await_command(const struct standby *standby, struct event_base *loop);
void standby_dismiss(struct standby *standby);

#endif
