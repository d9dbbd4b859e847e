/* NodeRollout: updates nodes through their agents, the controller's own node last. */
#ifndef BATON_NODE_NODE_H
#define BATON_NODE_NODE_H

#include "node/kinds.h"
#include "runtime/part.h"

extern const struct part part_node;

#endif
