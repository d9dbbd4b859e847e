/* Child processes that run beside the event loop. No signal handler is installed. */
#ifndef BATON_BASE_PROCESS_H
#define BATON_BASE_PROCESS_H

#include <stdint.h>

#include "base/error.h"
#include "base/span.h"
#include "base/vec.h"

struct event_base;
struct process;

/* Nothing here need outlive process_start(). Standard error is always inherited. */
struct process_options {
    const struct vec *arguments;   /* the first is the program, looked up in PATH; no shell */
    const struct vec *environment; /* optional "NAME=value" lines, over the parent's; last wins */
    bool inherit_input;            /* otherwise it reads /dev/null */
    bool own_group;                /* signals reach its children too, and Ctrl-C does not */
    size_t output_ceiling;         /* collect this much standard output; 0: it is inherited */
    int64_t timeout_ms;            /* 0: none */
};

struct process_result {
    int status;          /* the exit status, or 128 plus the signal, as in a shell */
    const char *failure; /* NULL for success; else "exited with status 3" and the like */
    struct span output;  /* followed by a NUL */
};

/* `done` runs once, from the loop, and the process is gone by then. One that passes its ceiling or
 * its time-out is killed. Leaves errno set on failure. */
struct process *process_start(struct event_base *loop, const struct process_options *options,
                              void (*done)(const struct process_result *result, void *arg),
                              void *arg, struct error *err);
void process_signal(struct process *process, int number);
/* Kills and reaps it; `done` does not run. Accepts NULL. */
void process_cancel(struct process *process);

#endif
