/* The upgrade gate for those who cannot call baton/gate.h: shell scripts, and operators that cannot
 * be changed. */
#ifndef BATON_GATE_GATE_H
#define BATON_GATE_GATE_H

#include "runtime/daemon.h"
#include "runtime/keeper.h"

/* Runs a command under a key, and returns its exit status; or -1 if the gate could not be shut, and
 * the command was not run. `left_shut` gets a message if the key could not be freed. */
int gate_run(const struct kube_options *kube, const struct gate_options *options, const char *key,
             const struct vec *command, struct error *left_shut, struct error *err);

/* Which resources to judge an operator by. */
struct busy_query {
    struct vec resources, busy_when, namespaces; /* no namespace: all */
    const char *selector;
};

int busy_query_check(const struct busy_query *query, struct error *err);

/* Keeps the gate shut while any resource is busy, until a signal. */
int gate_watch(const struct daemon_options *daemon, const struct gate_options *options,
               const struct busy_query *query, struct error *err);
/* Returns once none has been busy for the quiet period. `waiting` gets what it is waiting for
 * whenever that changes. A timeout of 0 is none. */
int gate_wait(struct kube *kube, const struct busy_query *query, int64_t quiet_period,
              int64_t timeout, void (*waiting)(const char *what), struct error *err);

#endif
