/* Gathers the input of plan_move() from the sidecar's state. */
#ifndef BATON_SIDECAR_HANDOFF_MOVE_VIEW_H
#define BATON_SIDECAR_HANDOFF_MOVE_VIEW_H

#include "sidecar/context.h"
#include "sidecar/policy/move.h"

struct move_view move_view_of(const struct sidecar *sidecar, const struct resource *resource);
/* True if plan_move() is certain to do nothing for the resource, which is the usual case. */
bool move_is_settled(const struct sidecar *sidecar, const struct resource *resource);

#endif
