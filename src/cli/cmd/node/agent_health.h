/* Finds out whether a node's agent works, for `baton doctor` and `baton why`. */
#ifndef BATON_CLI_CMD_NODE_AGENT_HEALTH_H
#define BATON_CLI_CMD_NODE_AGENT_HEALTH_H

#include "cli/common/session.h"
#include "node/node.h"

#define AGENT_FIX "`kubectl get pods -A -l " AGENT_PODS " -o wide` finds its pod; read its log"

/* Returns an array of the agents' pods in all namespaces. Runs the event loop. */
json_t *agent_pods(const struct session *session, struct error *err);
/* Returns what is wrong with the agent of the NodeUpdate `update`, or NULL. The caller frees the
 * text. Pass NULL for `node` or `pods` if they could not be read. Sends no request. */
char *agent_problem(const json_t *record, const json_t *node, const json_t *pods, int64_t wall);

#endif
