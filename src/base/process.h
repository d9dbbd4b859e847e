/* Runs child processes without blocking the event loop. No signal handler is installed. */
#ifndef BATON_BASE_PROCESS_H
#define BATON_BASE_PROCESS_H

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/span.h"
#include "base/vec.h"

struct event_base;
struct process;

/* The options need not outlive process_start(). The child always inherits standard error. */
struct process_options {
    /* The first argument is the program, which is looked up in PATH. No shell is involved. */
    const struct vec *arguments;
    /* These optional "NAME=value" lines override the parent's environment. The last one for a name
     * wins. */
    const struct vec *environment;
    bool inherit_input; /* If this is false, the child reads /dev/null. */
    /* If true, the child gets its own process group. process_signal() then reaches the child's
     * children too, and Ctrl-C does not reach the child. */
    bool own_group;
    /* If true, a signal that this process ignores, as under nohup, stays ignored. SIGPIPE never
     * does. */
    bool inherit_ignored_signals;
    /* Up to this many bytes of standard output are collected. With 0, the child inherits standard
     * output. */
    size_t output_limit;
    int64_t timeout_ms; /* 0 means no timeout. */
};

struct process_result {
    int status; /* This is the exit status, or 128 plus the signal's number, as in a shell. */
    /* This is NULL after a success, and otherwise a phrase such as "exited with status 3". */
    const char *failure;
    struct span output; /* The output is followed by a NUL. */
};

/* Starts a child. `done` runs once, from the loop, after the child has ended, and the handle must
 * not be used from then on. A child that exceeds its output limit or its timeout is killed. On
 * failure, errno is left set. */
struct process *process_start(struct event_base *loop, const struct process_options *options,
                              void (*done)(const struct process_result *result, void *arg),
                              void *arg, struct error *err);
pid_t process_id(const struct process *process);
void process_signal(struct process *process, int number);
/* Kills and reaps the child without calling `done`. Accepts NULL. */
void process_cancel(struct process *process);

#endif
