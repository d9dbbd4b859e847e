/* Keeps the upgrade gate for one process: a set of busy keys, mirrored to an OperatorCondition.
 * OLM grants no watch, so it polls. */
#ifndef BATON_RUNTIME_KEEPER_H
#define BATON_RUNTIME_KEEPER_H

#include "base/duration.h"
#include "kube/events.h"

#define GATE_ERROR_REASON "OperatorConditionError"

struct keeper;

struct gate_options {
    const char *condition; /* NULL: OPERATOR_CONDITION_NAME */
    int64_t echo_timeout, quiet_period, expiry;
};

#define GATE_DEFAULTS                                                            \
    {                                                                            \
        .echo_timeout = 2 * MINUTE, .quiet_period = 2 * SECOND, .expiry = MINUTE \
    }

/* The OperatorCondition's name, or NULL where there is no OLM. */
const char *gate_condition(const struct gate_options *options);
int gate_options_check(const struct gate_options *options, struct error *err);

/* The condition is in the client's namespace. `changed` runs after each exchange with the server,
 * and must not free the keeper. */
struct keeper *keeper_new(struct kube *kube, struct events *events,
                          const struct gate_options *options, void (*changed)(void *arg),
                          void *arg);
/* Keys that are still busy are left to expire. Accepts NULL. */
void keeper_free(struct keeper *keeper);

void keeper_set(struct keeper *keeper, const char *key, bool busy);
/* While the caller may have keys that it does not know of yet, True is not written. */
void keeper_set_unsure(struct keeper *keeper, bool unsure);

/* Whether work may start: False is written, under this process's name, and OLM has echoed it. */
bool keeper_shut(const struct keeper *keeper);
/* Grows with each failed read or write, and each echo that is overdue. */
unsigned keeper_failures(const struct keeper *keeper);
/* The last of those, until the gate works again; else NULL. */
const char *keeper_problem(const struct keeper *keeper);
size_t keeper_busy_count(const struct keeper *keeper);
void keeper_metrics(const struct keeper *keeper, struct buf *out); /* accepts NULL */
/* For one who is about to exit: it has no key, and has written all that follows from that. */
bool keeper_at_rest(const struct keeper *keeper);

#endif
