/* The kinds, labels and reasons that the node controller, the agent and the CLI share. */
#ifndef BATON_NODE_KINDS_H
#define BATON_NODE_KINDS_H

#include "kube/object/kind.h"

/* The label selector for the agents' pods. */
#define AGENT_PODS "app.kubernetes.io/name=baton,app.kubernetes.io/component=agent"
/* The controller sets this annotation on a node that it leaves cordoned, because the node's update
 * is unfinished and no rollout selects the node any more. The value names the last rollout that
 * did. */
#define LEFT_CORDONED_ANNOTATION "baton.dev/left-cordoned"
/* The reason for a node whose daemon pods are not Ready after its update. The update cannot be
 * repeated, so `baton node retry` accepts the node as it is. */
#define PODS_NOT_READY "PodsNotReady"

extern const struct kind kind_node, kind_node_rollout, kind_node_update;

#endif
