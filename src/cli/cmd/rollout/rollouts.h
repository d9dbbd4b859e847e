/* What the `baton rollout` commands share. */
#ifndef BATON_CLI_CMD_ROLLOUT_ROLLOUTS_H
#define BATON_CLI_CMD_ROLLOUT_ROLLOUTS_H

#include "cli/cmd/rollout/phase.h"
#include "cli/common/baton_kind.h"
#include "rollout/rollout.h"

extern const struct baton_kind baton_kind_rollout;

#endif
