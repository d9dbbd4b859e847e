/* Completes the pod template of the DaemonSet that runs `baton agent`. */
#ifndef BATON_CLI_CMD_INSTALL_AGENT_POD_H
#define BATON_CLI_CMD_INSTALL_AGENT_POD_H

#include "base/json.h"
#include "node/node.h"

/* Adds to a pod's spec the host access that the options need, and the arguments that pass the
 * options to the agent. */
int agent_pod_fill(json_t *pod, const struct agent_options *options, struct error *err);

#endif
