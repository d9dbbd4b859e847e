/* Decides when a resource that has moved, or has been changed, counts as healthy. Pure.
 *
 * A resource's old status stands until the operator acts, and a rolling restart looks healthy
 * between two pods. So the resource must stay healthy for health.settle. That time starts again
 * once the resource has been unhealthy for a fifth of health.settle in all. */
#ifndef BATON_ROLLOUT_SETTLE_H
#define BATON_ROLLOUT_SETTLE_H

#include "rollout/pass.h"

struct settling {
    struct in_flight *entry; /* NULL if the resource has settled */
    bool healthy;            /* the resource is healthy now, and its operator has been shown it */
    bool overdue;            /* the resource has not become healthy within health.timeout */
};

/* Appends the resource to status.inFlight in the given state, unless it has settled. `old` is its
 * entry from the last pass. If `old` is NULL, the resource had settled before, and its new entry is
 * marked `again`. */
struct settling settle_track(struct rollout_pass *pass, const struct in_flight *old,
                             const struct member *member, enum in_flight_state state);
/* True if the resource counts against spec.maxInFlight. */
bool settling_takes_slot(const struct settling *settling);

/* How long a resource may be unhealthy without delaying the rollout. */
int64_t brief_period_limit(const struct rollout_spec *spec);

/* Returns when the wave's soak may end at the earliest. If the controller did not watch all of the
 * soak, that is no sooner than health.settle after it resumed watching. */
int64_t soak_end(const struct rollout_pass *pass, const struct wave *wave);

#endif
