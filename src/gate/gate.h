/* The upgrade gate for programs that cannot call baton/gate.h: shell scripts, and operators that
 * cannot be changed. */
#ifndef BATON_GATE_GATE_H
#define BATON_GATE_GATE_H

#include "base/json.h"
#include "gate/options.h"
#include "runtime/daemon.h"
#include "runtime/upgrade_gate.h"

#define GATE_UNNAMED "neither --condition nor OPERATOR_CONDITION_NAME is set"

/* For a process that was given no OperatorCondition name. Fails unless it is known that OLM does
 * not manage the process. It runs the loop. */
int gate_check_no_olm(struct kube *kube, struct error *err);

/* Returns the gate for `baton controller`, which the caller frees with free(). Returns NULL if no
 * OperatorCondition is named. */
struct upgrade_gate *gate_for_controller(const struct gate_options *options);

enum gate_state {
    GATE_OPEN,
    GATE_BUSY,
    GATE_AWAITING_OLM,
    GATE_HELD_BY_OPERATOR,
    GATE_OVERRIDDEN,
    GATE_ABANDONED,
};

struct gate_report {
    enum gate_state state;
    bool upgradeable;        /* as OLM sees it */
    bool closed_by_operator; /* the spec has an Upgradeable=False that Baton did not write */
    const char *message;     /* borrowed from the object; never NULL */
};

/* Reads the state of the gate from an OperatorCondition. Pure. */
struct gate_report gate_evaluate(const json_t *object, int64_t wall);

/* Runs a command while a key is busy, and returns its exit status. Returns -1, without running the
 * command, if the gate could not be closed. `left_closed` gets a message if the key could not be
 * released afterwards. Without a condition's name, it only runs the command. */
int gate_run(const struct kube_options *kube, const struct gate_options *options, const char *key,
             const struct vec *command, struct error *left_closed, struct error *err);

/* Which resources show whether an operator is busy. */
struct busy_query {
    struct vec resources, busy_when, namespaces; /* an empty `namespaces` means all */
    const char *selector;
};

int busy_query_check(const struct busy_query *query, struct error *err);

/* Keeps the gate closed while any resource is busy. Runs until a signal. */
int gate_watch(const struct daemon_options *daemon, const struct gate_options *options,
               const struct busy_query *query, struct error *err);
/* Returns once no resource has been busy for the quiet period. `waiting` is told what is busy
 * whenever that changes. A timeout of 0 means no timeout. */
int gate_wait(struct kube *kube, const struct busy_query *query, int64_t quiet_period,
              int64_t timeout, void (*waiting)(const char *what), struct error *err);

#endif
