/* Decides a node rollout's next writes and its status. Pure: all that it remembers is in the
 * status, and in the marks on nodes and their records. */
#ifndef BATON_NODE_PLAN_H
#define BATON_NODE_PLAN_H

#include "node/view.h"
#include "runtime/plan.h"

void plan_nodes(const struct pass *pass, const struct node_view *view, struct plan *plan);

#endif
