/* A way to check, update and reboot a host. It runs one job at a time. */
#ifndef BATON_NODE_PROVIDER_H
#define BATON_NODE_PROVIDER_H

#include "node/agent.h"
#include "node/agent_plan.h"

struct provider;

/* Borrows the options. `done` runs once for each job, from the loop. */
struct provider *provider_new(struct event_base *loop, const struct agent_options *options,
                              void (*done)(const struct host_result *result, void *arg), void *arg);
void provider_start(struct provider *provider, enum host_job job);
/* Asks the running job to end soon. `done` still follows. */
void provider_interrupt(struct provider *provider);
/* Kills what still runs. */
void provider_free(struct provider *provider);

#endif
