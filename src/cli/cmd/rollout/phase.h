/* Reads from an OperatorRollout's status how far the rollout has come. */
#ifndef BATON_CLI_CMD_ROLLOUT_PHASE_H
#define BATON_CLI_CMD_ROLLOUT_PHASE_H

#include "base/json.h"

/* Returns "Pending" until the controller has written a phase for the spec's `from` and `to`. */
const char *rollout_phase(const json_t *object);
/* True if the newest run in status.history has the spec's `from` and `to`. */
bool rollout_has_begun(const json_t *object);
/* True if the phase is final and status.request gives the controller nothing new to act on. */
bool rollout_has_ended(const json_t *object);

#endif
