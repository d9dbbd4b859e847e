/* What the rest of Baton may use of src/node/: the NodeRollout controller, and the agent that runs
 * on each node. The controller updates nodes through their agents, and its own node last. */
#ifndef BATON_NODE_NODE_H
#define BATON_NODE_NODE_H

#include "node/agent/agent.h"
#include "node/kinds.h"
#include "runtime/part.h"

extern const struct part part_node;

#endif
