/* Decides a NodeRollout's next writes and its status. The decision is pure. Everything that must be
 * remembered between passes is stored in the status, on the Nodes and in their NodeUpdates. */
#ifndef BATON_NODE_CONTROLLER_PLAN_H
#define BATON_NODE_CONTROLLER_PLAN_H

#include "node/controller/view.h"
#include "runtime/plan.h"

void plan_nodes(const struct pass *input, const struct node_view *view, struct plan *plan);

#endif
