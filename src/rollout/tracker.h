/* Keeps a rollout's view: its resources, their workloads, and the operator's Leases. */
#ifndef BATON_ROLLOUT_TRACKER_H
#define BATON_ROLLOUT_TRACKER_H

#include "kube/cache.h"
#include "kube/discovery.h"
#include "rollout/view.h"

struct tracker;

struct tracker *tracker_new(struct kube *kube, struct discovery *discovery, const json_t *object,
                            const struct cache_observer *observer);
void tracker_free(struct tracker *tracker); /* accepts NULL */
/* Whether it still tracks what this object's spec asks for. */
bool tracker_fits(const struct tracker *tracker, const json_t *object);
/* Valid until the loop next runs. */
const struct rollout_view *tracker_view(struct tracker *tracker);

#endif
