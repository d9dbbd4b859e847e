/* Keeps a rollout's view up to date: its resources, their workloads, and the operator's Leases. */
#ifndef BATON_ROLLOUT_TRACKER_H
#define BATON_ROLLOUT_TRACKER_H

#include "kube/discovery/discovery.h"
#include "kube/informer/cache.h"
#include "rollout/view.h"

struct rollout_tracker;

struct rollout_tracker *rollout_tracker_new(struct kube *kube, struct discovery *discovery,
                                            const json_t *object,
                                            const struct cache_observer *observer);
void rollout_tracker_free(struct rollout_tracker *tracker); /* accepts NULL */
/* True if the tracker still matches the operator, the versions and the kinds in this object's
 * spec. */
bool rollout_tracker_fits(const struct rollout_tracker *tracker, const json_t *object);
/* The view is valid until the loop next runs. `object` is the stored rollout that the view is to be
 * planned with. With NULL, the view leaves no idle member out. `wall` must be the pass's time, or a
 * wave that the pass begins would seem older than the view. */
const struct rollout_view *rollout_tracker_view(struct rollout_tracker *tracker,
                                                const struct rollout_spec *spec,
                                                const json_t *object, int64_t wall);

#endif
