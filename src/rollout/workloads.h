/* Watches workloads. An unhealthy workload makes the resource that it belongs to unhealthy. */
#ifndef BATON_ROLLOUT_WORKLOADS_H
#define BATON_ROLLOUT_WORKLOADS_H

#include "rollout/owner_chains.h"

#define WORKLOAD_KINDS 4

struct workloads {
    const struct rules *rules;
    struct working_set *set;
    const struct cache_observer *observer;
    struct owner_chains *chains;
    struct map namespaces; /* those of the set's resources; each value is its own key */
    /* An unhealthy workload's owner cannot be read. Which resource it harms is then looked for in
     * every view. */
    bool has_unreadable_owner;
    struct workload_watch {
        struct workloads *workloads;
        const struct kind *kind;
        struct cache *cache;
    } watches[WORKLOAD_KINDS];
};

/* The arguments are borrowed. A change to a workload makes its resource active in the set. */
struct workloads *workloads_new(struct kube *kube, struct discovery *discovery,
                                const struct rules *rules, struct working_set *set,
                                const struct cache_observer *observer);
void workloads_free(struct workloads *workloads); /* accepts NULL */

/* Merges each workload's health into the resource of the set that it belongs to, links the two, and
 * fills in the view's `unreadable_kinds`. */
void workloads_evaluate_all(struct workloads *workloads, const char *new_owner,
                            struct rollout_view *view);
/* Does the same for `resources` alone, which are the set's active members and their dependents. */
void workloads_evaluate_active(struct workloads *workloads, const struct map *resources);

#endif
