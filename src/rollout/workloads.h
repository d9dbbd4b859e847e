/* The workloads, which make their resources unhealthy if they are not well. */
#ifndef BATON_ROLLOUT_WORKLOADS_H
#define BATON_ROLLOUT_WORKLOADS_H

#include "kube/cache.h"
#include "rollout/view.h"

#define WORKLOAD_KINDS 4
extern const struct kind *const workload_kinds[WORKLOAD_KINDS];

struct workloads {
    struct cache *caches[WORKLOAD_KINDS];
    struct workload_feed {
        struct workloads *workloads;
        const struct kind *kind;
    } feeds[WORKLOAD_KINDS];
    void (*changed)(void *arg);
    void *arg;
};

struct workloads *workloads_new(struct kube *kube, void (*changed)(void *arg), void *arg);
void workloads_free(struct workloads *workloads);

/* Worsens the health of the view's members, which are of these kinds. A workload is a resource's by
 * an ownerReference, or by a label that the sidecars have as --child-label. */
void workloads_judge(const struct workloads *workloads, const struct vec *kinds,
                     struct rollout_view *view);

#endif
