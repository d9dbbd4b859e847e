/* Runs one part: watches the part's kind, calls its plan function for each object, and carries out
 * the plans. */
#ifndef BATON_RUNTIME_EXECUTOR_H
#define BATON_RUNTIME_EXECUTOR_H

#include "kube/client/events.h"
#include "kube/lease/lock.h"
#include "runtime/notifications.h"
#include "runtime/part.h"
#include "runtime/upgrade_gate.h"

/* The state that a controller shares with its executors while it is the leader. */
struct leadership {
    struct kube *kube;
    struct discovery *discovery;
    struct events *events;
    struct notifications *notifications;
    struct lock *lock;
    struct upgrade_gate *gate; /* NULL without OLM */
    const struct part_settings *settings;
    int64_t write_timeout;
    bool stopping, yielding;

    size_t writes;              /* the number of writes in flight */
    int64_t unsettled_until;    /* a write of unknown outcome may land until this time */
    void (*changed)(void *arg); /* runs when a write has ended or an object has appeared */
    void *arg;
};

/* True if no more writes may start. */
static inline bool leadership_ending(const struct leadership *leadership)
{
    return leadership->stopping || leadership->yielding;
}

struct part_counters {
    size_t passes, writes, failures;
};

struct executor *executor_start(const struct part *part, struct leadership *leadership,
                                struct part_counters *counters);
void executor_stop(struct executor *executor); /* accepts NULL */
/* True once the executor has told the upgrade gate whether each of its objects is busy. */
bool executor_has_synced(const struct executor *executor);
/* Plans again for the objects that wait for the gate. */
void executor_gate_changed(struct executor *executor);
const struct cache *executor_objects(const struct executor *executor);

#endif
