/* Runs one part: watches its kind, has it plan for each object, and carries the plans out. */
#ifndef BATON_RUNTIME_EXECUTOR_H
#define BATON_RUNTIME_EXECUTOR_H

#include "kube/events.h"
#include "kube/lock.h"
#include "runtime/keeper.h"
#include "runtime/part.h"

/* What a controller lends to its executors. */
struct leadership {
    struct kube *kube;
    struct discovery *discovery;
    struct events *events;
    struct lock *lock;
    struct keeper *keeper; /* NULL without OLM */
    const struct part_settings *settings;
    int64_t write_timeout;
    bool stopping, yielding;

    size_t writes;              /* in flight */
    int64_t unsettled_until;    /* one of unknown outcome may land until then */
    void (*changed)(void *arg); /* a write has ended, or an object has come */
    void *arg;
};

/* No more writes may start. */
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
/* Whether it has told the keeper of every object. */
bool executor_surveyed(const struct executor *executor);
/* Plans again for the objects that wait for the gate. */
void executor_gate_changed(struct executor *executor);
const struct cache *executor_objects(const struct executor *executor);

#endif
