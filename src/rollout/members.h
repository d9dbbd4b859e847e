/* Builds the members of a rollout's view from the watches' caches. */
#ifndef BATON_ROLLOUT_MEMBERS_H
#define BATON_ROLLOUT_MEMBERS_H

#include "rollout/working_set.h"

/* Adds one kind's resources to the map. */
void members_gather(struct map *resources, const struct cache *cache, const struct kind *kind,
                    const struct operator_view *operator_view);
/* Gives each member the health of its own status, and finds out if its operator was shown it. */
void members_reset(const struct map *resources, const struct operator_view *operator_view);
/* Makes the members active that the sidecars report a fault for. */
void members_touch_faulty(struct working_set *set, const struct operator_view *operator_view,
                          const struct rollout_spec *spec);
/* Adds to the view the resources that do not move with a parent, each with the health of its
 * dependents merged in. `watched` has the names of the kinds that were gathered. */
void members_join_dependents(const struct map *resources, const struct vec *watched,
                             struct rollout_view *view);
/* Gives the members that this process has not evaluated yet what the rollout's status has kept. */
void members_restore(const struct map *members, const struct rollout_spec *spec,
                     const json_t *status);
/* Merges into each member's health the faults that the sidecars report, and the workloads that have
 * gone missing since its move. The view borrows `texts`. */
void members_evaluate(struct rollout_view *view, const struct rollout_spec *spec,
                      struct vec *texts);
void members_apply_windows(struct rollout_view *view, const struct rollout_spec *spec, int64_t wall,
                           struct vec *texts);

#endif
