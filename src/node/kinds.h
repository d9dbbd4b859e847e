/* The kinds that the controller and the agent share. */
#ifndef BATON_NODE_KINDS_H
#define BATON_NODE_KINDS_H

#include "kube/kind.h"

extern const struct kind kind_node, kind_node_rollout, kind_node_update;

#endif
