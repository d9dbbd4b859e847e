/* What the `baton rollout` commands share. */
#ifndef BATON_CLI_ROLLOUTS_H
#define BATON_CLI_ROLLOUTS_H

#include "cli/own_kind.h"
#include "rollout/rollout.h"

extern const struct own_kind own_rollout;

/* "Pending" until the controller has written one. */
const char *rollout_phase(const json_t *object);
/* Whether the status is of the spec's `from` and `to`. */
bool rollout_has_begun(const json_t *object);
/* Whether its phase is final, and the controller has nothing new to act on. */
bool rollout_has_ended(const json_t *object);

#endif
