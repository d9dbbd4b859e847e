/* What the controller needs of an upgrade gate, which holds back Baton's own upgrade while one of
 * its objects is Progressing. gate_for_controller() implements this interface for OLM. */
#ifndef BATON_RUNTIME_UPGRADE_GATE_H
#define BATON_RUNTIME_UPGRADE_GATE_H

#include "base/buf.h"
#include "kube/client/events.h"

struct upgrade_gate {
    /* The reason of the Degraded condition that reports problem(). */
    const char *problem_reason;

    /* The controller starts the gate when it becomes the leader, and calls the other functions only
     * from then until stop(). `changed` runs when is_closed() or problem() may have changed. */
    void (*start)(struct upgrade_gate *gate, struct kube *kube, struct events *events,
                  void (*changed)(void *arg), void *arg);
    /* Keys that are still busy hold back upgrades until they expire. */
    void (*stop)(struct upgrade_gate *gate);

    /* Upgrades are held back while any key is busy. */
    void (*set_busy)(struct upgrade_gate *gate, const char *key, bool busy);
    /* The gate is not opened while the caller may have busy keys that it has not set yet. */
    void (*set_keys_incomplete)(struct upgrade_gate *gate, bool incomplete);
    /* True if upgrades are known to be held back, so that work may start. */
    bool (*is_closed)(const struct upgrade_gate *gate);
    /* Returns why the gate does not work, or NULL if it works. */
    const char *(*problem)(const struct upgrade_gate *gate);
    void (*add_metrics)(const struct upgrade_gate *gate, struct buf *out);
};

#endif
