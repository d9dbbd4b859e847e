/* Decides a rollout's next writes and its status. Pure: its only memory is the status. */
#ifndef BATON_ROLLOUT_PLAN_H
#define BATON_ROLLOUT_PLAN_H

#include "rollout/view.h"

/* True if `other` is a rollout of the same operator that has to finish first. */
bool rollout_goes_after(const json_t *object, const json_t *other);

/* `ahead` names a rollout that has to finish first, or is NULL. `view` is not read if `ahead` is
 * set, or if the rollout is not open. */
void plan_rollout(const struct pass *pass, const struct rollout_spec *spec,
                  const struct rollout_view *view, const char *ahead, struct plan *plan);

#endif
