/* The fleet, drawn from NodeRollouts and NodeUpdates alone. */
#ifndef BATON_CLI_NODES_H
#define BATON_CLI_NODES_H

#include "cli/own_kind.h"
#include "node/node.h"

extern const struct own_kind own_node_rollout; /* for own_name(), own_open() and own_read() */

/* The entry for a node in a list of the rollout's status, or NULL. */
const json_t *node_entry(const json_t *rollout, const char *list, const char *node);
/* The document of `baton node status`, from two arrays of objects. */
json_t *fleet_describe(const json_t *rollouts, const json_t *records);
/* The screen's object is that document. */
void fleet_render(const struct screen *screen, struct buf *out);
void fleet_print(const json_t *fleet, bool colour);
/* Shows the rollout of that name, or all, until all are up to date or one has halted. */
int fleet_watch(struct kube *kube, const char *name, const struct status_options *options,
                struct error *err);

#endif
