#include "node/kinds.h"

const struct kind kind_node = { "", "v1", "nodes", "Node", false };

const struct kind kind_node_rollout = { "baton.dev", "v1alpha1", "noderollouts", "NodeRollout",
                                        false };

const struct kind kind_node_update = { "baton.dev", "v1alpha1", "nodeupdates", "NodeUpdate",
                                       false };
