/* Decides a rollout's next writes and its status. Pure: all that it remembers is in the status. */
#ifndef BATON_ROLLOUT_PLAN_H
#define BATON_ROLLOUT_PLAN_H

#include "rollout/view.h"

/* Whether the object has anything left to do, and so needs a view. */
bool rollout_is_open(const json_t *object);
/* Whether `other` is a rollout of the same operator that has to finish first. */
bool rollout_goes_after(const json_t *object, const json_t *other);

/* `ahead` names a rollout that goes first, or is NULL. `view` is not read if there is one, or if
 * the rollout is not open. */
void plan_rollout(const struct pass *pass, const struct rollout_spec *spec,
                  const struct rollout_view *view, const char *ahead, struct plan *plan);

#endif
