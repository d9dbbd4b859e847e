/* The pod that runs `baton agent`. */
#ifndef BATON_CLI_AGENT_POD_H
#define BATON_CLI_AGENT_POD_H

#include "base/json.h"
#include "node/agent.h"

/* Adds to a pod's spec the host access that these options need, and the flags that give them. */
int agent_pod_fill(json_t *pod, const struct agent_options *options, struct error *err);

#endif
