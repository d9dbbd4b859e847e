/* Runs a local program in namespaces of its own, where it can reach only one listening socket.
 *
 * The network namespace has nothing but loopback. The PID namespace ends all of the program's
 * processes together, even if Baton is killed. Unix sockets ignore network namespaces, so a seccomp
 * filter forbids them. */
#ifndef BATON_PREVIEW_RUN_SANDBOX_H
#define BATON_PREVIEW_RUN_SANDBOX_H

#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"

/* A zeroed struct is a sandbox that is not open. */
struct sandbox {
    pid_t pid;    /* the process that holds the namespaces */
    int channel;  /* a socket to that process */
    int listener; /* a listening socket on the sandbox's loopback, for the caller to take over */
};

/* Creates the namespaces. The program does not start until sandbox_start(). `environment` has
 * "NAME=value" lines to set, and plain names to unset. The program's output goes to `output`. */
int sandbox_open(struct sandbox *sandbox, const struct vec *command, const struct vec *environment,
                 int output, struct error *err);
void sandbox_start(const struct sandbox *sandbox);
/* Returns the path of the sandbox's /proc. The caller frees it. */
char *sandbox_proc(const struct sandbox *sandbox);
/* Returns true once the program has ended. The status is as a shell would report it. */
bool sandbox_has_ended(struct sandbox *sandbox, int *ret_status);
/* Kills every process in the sandbox, and waits until they are gone. */
void sandbox_close(struct sandbox *sandbox);

#endif
